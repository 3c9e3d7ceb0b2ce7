"""Which rows suit the data, in what order they run, and roughly for how long."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from zoo.contract.spec import MethodSpec
from zoo.harness.rows import Candidate, PlannedRow
from zoo.harness.services import Machine
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry

TRAINING_SHARE = 0.7
SECONDS_A_TRIAL = 3


def fit_to_data(
    rows: Sequence[PlannedRow], registry: Registry, has_regions: bool, multilabel: bool
) -> list[PlannedRow]:
    """Mark the rows that cannot run, and add their fallbacks. Controls come first, then the cheapest.

    Fitting the result again changes nothing.
    """
    fitted = {row.name: row for row in rows}
    for row in rows:
        spec = registry.find(row.method).spec
        reason = ""
        if multilabel and "multilabel" not in spec.handles:
            reason = "it does not handle multi-label data"
        elif "regions" in spec.needs and not has_regions:
            reason = "it needs boxes or lesion masks, and the training data has none"
            if row.fallback:
                for other in fit_to_data([row.fallback], registry, has_regions, multilabel):
                    fitted.setdefault(other.name, other)
                reason += f"; {row.fallback.name} runs instead"
        fitted[row.name] = replace(row, skipped=reason)
        if reason and spec.control:
            del fitted[row.name]

    def cost(row: PlannedRow) -> tuple[bool, float]:
        spec = registry.find(row.method).spec
        return not spec.control, sum(_gmacs_an_image(spec, each) for each in row.candidates)

    return sorted(fitted.values(), key=cost)


def rough_seconds(
    row: PlannedRow, spec: MethodSpec, suite: Suite, lengths: Sequence[int], machine: Machine
) -> float:
    """`lengths` are the samples' numbers of slices."""
    if row.skipped or row.failure:
        return 0
    slices = int(row.settings.get("slices", 1))
    images = sum(min(length, slices) for length in lengths)
    each = [
        images * _gmacs_an_image(spec, candidate) / machine.gmacs_a_second
        + (0 if spec.control else SECONDS_A_TRIAL)
        for candidate in row.candidates
    ]
    further_seeds = (row.seeds - 1) * sum(each) / len(each)
    return suite.folds * (sum(each) + further_seeds) / len(machine.devices)


def _gmacs_an_image(spec: MethodSpec, candidate: Candidate) -> float:
    """A training pass costs three forward passes, and a float32 prediction two."""
    settings = candidate.settings
    frozen = bool(settings.get("freeze")) and candidate.weights is not None
    epoch = 3 * (0.3 if frozen else 1)
    passes = TRAINING_SHARE * (frozen + float(settings.get("epochs", 1)) * epoch) + 2 * (1 - TRAINING_SHARE)
    return spec.gmacs * (float(settings["size"]) / 224) ** 2 * passes


def sizes_of(rows: Iterable[PlannedRow]) -> set[int]:
    """Every input size that these rows or their fallbacks may need."""
    running = [each for row in rows if not row.skipped for each in (row, row.fallback) if each]
    return {int(candidate.settings["size"]) for row in running for candidate in row.candidates}
