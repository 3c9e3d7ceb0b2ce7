"""All the data that a suite names: first read, then decoded and split."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.contract.errors import InputError
from zoo.contract.examples import UNKNOWN
from zoo.contract.progress import Progress
from zoo.contract.samples import Dataset, Source
from zoo.data.cache import CachedPixels, prepare
from zoo.data.cohort import Cohort, assemble, assemble_external, usable_pool
from zoo.data.phantoms import write_phantoms
from zoo.data.reading import check_usable, limit, read_data, read_unlabelled
from zoo.data.reading.words import class_key
from zoo.data.splits import SplitOptions
from zoo.harness.records import External
from zoo.harness.suite import Suite
from zoo.harness.truth import truth_of
from zoo.registry.discovery import Registry
from zoo.storage.files import build_once, zoo_home
from zoo.storage.names import digest

SYNTHETIC = "This data is synthetic: generated phantoms. The ranking is no guide to real images."


@dataclass(frozen=True)
class Intake:
    dataset: Dataset
    pool: Dataset | None
    externals: tuple[Dataset, ...]
    warnings: tuple[str, ...]
    paths: tuple[Path, ...]
    """What must never be written to."""

    @property
    def may_have_regions(self) -> bool:
        regions = (sample.regions for sample in self.dataset.samples)
        return not self.dataset.scans and any(each and (each.boxes or each.mask) for each in regions)


@dataclass(frozen=True)
class Pool:
    prepared: CachedPixels
    usable: np.ndarray
    """(folds, pool samples) bool."""


@dataclass(frozen=True)
class PreparedExternal:
    cohort: Cohort
    external: External


def read_intake(suite: Suite, registry: Registry, progress: Progress) -> Intake:
    warnings = []
    if suite.data is None and not suite.sources:
        suite = suite.model_copy(update={"data": _phantoms(), "name": "phantoms"})
        warnings.append(SYNTHETIC)
    sources = suite.data_sources()
    dataset = read_data(sources, registry.layouts, progress)
    check_usable(dataset)
    if suite.limit and suite.limit < (whole := len(dataset.samples)):
        dataset = limit(dataset, suite.limit, suite.split_seed)
        warnings.append(f"A quick look: --limit took {len(dataset.samples):,} of the {whole:,} samples.")
    skip = suite.skips_unreadable()
    pool = read_unlabelled([suite.pool], "image", skip_unreadable=skip) if suite.pool else None
    externals = [
        read_data([_like_main(source, sources[0])], registry.layouts, progress) for source in suite.external
    ]
    for number, external in enumerate(externals):
        _matching_classes(dataset, external)
        if external.name in [other.name for other in externals[:number]]:
            externals[number] = replace(external, name=f"{external.name} ({number + 1})")
    paths = [source.path for source in (*sources, *suite.external)] + ([suite.pool] if suite.pool else [])
    dataset = replace(dataset, name=suite.name or dataset.name)
    return Intake(dataset, pool, tuple(externals), tuple(warnings), tuple(paths))


class Preparer:
    """Decodes each data set to the sizes that the plan needs."""

    def __init__(self, suite: Suite, progress: Progress) -> None:
        self._suite, self._progress = suite, progress

    def cohort(self, dataset: Dataset, sizes: Iterable[int], must_split: bool = True) -> Cohort:
        suite = self._suite
        options = SplitOptions(
            suite.folds, suite.split_seed, suite.resplit, suite.train_share, suite.group_copies
        )
        prepared = self._prepare(dataset, sizes)
        cohort = assemble(dataset, prepared, options, self._progress, must_split=must_split)
        if prepared.unreadable and must_split:
            check_usable(cohort.dataset)
        return cohort

    def pool(self, cohort: Cohort, pool: Dataset, sizes: Iterable[int]) -> Pool:
        prepared = self._prepare(pool, sizes)
        return Pool(prepared, usable_pool(cohort, pool, prepared))

    def external(self, cohort: Cohort, dataset: Dataset, sizes: Iterable[int]) -> PreparedExternal:
        """Its truth is put in terms of the run's classes. Samples of other classes are left out."""
        theirs = assemble_external(cohort, dataset, self._prepare(dataset, sizes))
        ours, matches = cohort.dataset, _matching_classes(cohort.dataset, dataset)
        labels = np.full((len(theirs.labels), len(ours.classes)), UNKNOWN if ours.multilabel else 0, np.int8)
        for our_name, their_name in matches.items():
            labels[:, ours.classes.index(our_name)] = theirs.labels[:, dataset.classes.index(their_name)]
        notes = [*theirs.prepared.notes, *theirs.notes]
        if not ours.multilabel and (unfit := (labels == 1).sum(axis=1) != 1).any():
            theirs = replace(
                theirs, split=replace(theirs.split, roles=np.where(unfit, "excluded", theirs.roles))
            )
            if not (theirs.roles == "test").any():
                raise InputError(
                    f"No sample of the external data '{dataset.name}' can be scored: each is a copy of a "
                    f"training or validation sample, or has not exactly one of {', '.join(matches)}. "
                    "Give --external other data, or map its classes with `rename` in a suite."
                )
            notes.append(f"Samples without exactly one of the shared classes left out: {unfit.sum():,}.")
        for side, classes, matched in (
            ("here", dataset.classes, matches.values()),
            ("in training", ours.classes, matches),
        ):
            if unmatched := [name for name in classes if name not in matched]:
                notes.append(f"Classes found only {side}: {', '.join(unmatched)}.")
        truth = replace(
            truth_of(theirs, dataset.name), classes=ours.classes, multilabel=ours.multilabel, labels=labels
        )
        return PreparedExternal(theirs, External(truth, tuple(matches), tuple(notes)))

    def _prepare(self, dataset: Dataset, sizes: Iterable[int]) -> CachedPixels:
        window, skip = self._suite.window, self._suite.skips_unreadable()
        return prepare(dataset.samples, sizes, window=window, skip_unreadable=skip, progress=self._progress)


def _matching_classes(ours: Dataset, theirs: Dataset) -> dict[str, str]:
    """Our name to theirs. Two spellings are one class here if they would be within one data set."""
    by_key = {class_key(name): name for name in theirs.classes}
    found = {name: name if name in theirs.classes else by_key.get(class_key(name)) for name in ours.classes}
    if not (matches := {name: match for name, match in found.items() if match}):
        raise InputError(
            f"The external data '{theirs.name}' shares no class with the training data: it has "
            f"{', '.join(theirs.classes)}, and the models know {', '.join(ours.classes)}. "
            "Map them with `rename` in the suite's [[external]] table."
        )
    return matches


def _like_main(external: Source, main: Source) -> Source:
    """The command's switches for faulty files hold for external data too."""
    skips = {key: getattr(external, key) or getattr(main, key) for key in ("skip_missing", "skip_unreadable")}
    return replace(external, unit=external.unit or main.unit, **skips)


def _phantoms() -> Path:
    code = Path(write_phantoms.__code__.co_filename).read_bytes()
    return build_once(zoo_home() / "phantoms" / digest(code), write_phantoms) / "manifest.csv"
