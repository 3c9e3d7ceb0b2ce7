"""What a run says before it starts: what it read, the plan, a rough time and the cache."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from zoo.api.intake import Intake
from zoo.contract.samples import Dataset
from zoo.data.cache import cache_bytes
from zoo.harness.plan import rough_seconds, sizes_of
from zoo.harness.rows import PlannedRow
from zoo.harness.services import Machine
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.report.cells import duration
from zoo.storage.files import zoo_home
from zoo.storage.names import printable

LONG_PLAN, QUICK_PLAN = 15 * 60, 5 * 60
"""Seconds: past the first, a --limit that takes about the second is offered."""
FEWEST_QUICK_SAMPLES = 100


def describe_data(dataset: Dataset) -> Iterator[str]:
    samples = dataset.samples
    patients = len({sample.group for sample in samples if sample.group})
    yield (
        f"Read {dataset.name} ({dataset.layout}): {len(samples):,} {'scans' if dataset.scans else 'images'}, "
        + (f"{patients:,} patients." if patients else "no patient ids.")
    )
    counts = Counter(label for sample in samples for label in sample.labels)
    yield "  Classes: " + ", ".join(f"{name} {counts[name]:,}" for name in dataset.classes)
    if any(splits := Counter(sample.split for sample in samples)):
        yield "  Its own split: " + ", ".join(f"{role} {splits[role]:,}" for role in ("train", "val", "test"))
    yield from (f"  {note}" for note in dataset.notes)


def announce(
    suite: Suite,
    intake: Intake,
    rows: Sequence[PlannedRow],
    registry: Registry,
    machine: Machine,
    command: str,
) -> Iterator[RenderableType]:
    """`command` is how the user called us, to build the quick command from."""
    lengths = [len(sample.files) for sample in intake.dataset.samples]
    table = Table("Method", "Recipe", "Size", "Weights", "Rough time", box=box.SIMPLE_HEAD)
    total, controls, left_out = 0.0, [], []
    for row in rows:
        spec = registry.find(row.method).spec
        total += (seconds := rough_seconds(row, spec, suite, lengths, machine))
        if row.skipped or row.failure:
            left_out.append(f"Not run: {row.name}, because {row.skipped or row.failure}.")
        elif spec.control:
            controls.append(row.name)
        else:
            cells = row.name, row.recipe, str(row.settings["size"]), row.weights_in_words, duration(seconds)
            table.add_row(*(Text(printable(cell)) for cell in cells))
    yield table
    yield from left_out
    yield f"Controls: {', '.join(controls) or 'none'}."
    where = "SLURM" if suite.on == "slurm" else ", ".join(machine.devices)
    trials = f"{suite.folds} fold(s) and {suite.seeds} seed(s)"
    yield f"Plan: {trials} on {where}; roughly {duration(total)} if none is done yet."
    datasets = [intake.dataset, *intake.externals]
    if intake.pool and any(registry.find(row.method).spec.uses_pool for row in rows):
        datasets.append(intake.pool)
    elif intake.pool:
        yield "The pool is not used: no method in this run learns from unlabelled images."
    pixels = sum(cache_bytes(dataset.samples, sizes_of(rows)) for dataset in datasets)
    yield f"Cache: {zoo_home()} ({decimal(pixels)} of pixels, then weights and stages; ZOO_HOME moves it)."
    if total > LONG_PLAN:
        count = max(FEWEST_QUICK_SAMPLES, round(len(lengths) * QUICK_PLAN / total, -2))
        yield "For a quick look first: " + (
            f"{command} --limit {count:.0f}" if command else f"pass limit={count:.0f}"
        )
