"""What a run says before it starts: what it read, the plan, a rough time and the cache."""

from collections import Counter
from collections.abc import Iterator

from rich import box
from rich.console import RenderableType
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from zoo.contract.samples import Dataset
from zoo.data.cache import cache_bytes
from zoo.harness.earlier_run import absent_externals, stored_run
from zoo.harness.events import Planned
from zoo.harness.plan import rough_seconds, sizes_of, why_again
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
    yield "  Classes: " + (", ".join(f"{name} {counts[name]:,}" for name in dataset.classes) or "none")
    if any(splits := Counter(sample.split for sample in samples)):
        yield "  Its own split: " + ", ".join(f"{role} {splits[role]:,}" for role in ("train", "val", "test"))
    yield from (f"  {note}" for note in dataset.notes)


def describe_plan(plan: Planned, registry: Registry, command: str) -> Iterator[RenderableType]:
    """`command` is how the user called us, to build the quick command from."""
    suite, data, machine = plan.suite, plan.data, plan.machine
    samples = data.dataset.samples
    lengths = [len(sample.files) for sample in samples]
    folds = len({sample.columns.get(suite.hold_out) for sample in samples}) if suite.hold_out else suite.folds
    earlier = (
        {row.name: row for row in plan.earlier.finished_rows()}
        if plan.earlier and stored_run(plan.earlier)
        else {}
    )
    table = Table("Method", "Recipe", "Size", "Weights", "Rough time", box=box.SIMPLE_HEAD)
    total, remarks = 0.0, []
    for row in plan.rows:
        total += (seconds := rough_seconds(row, registry.find(row.method).spec, folds, lengths, machine))
        if row.status != "ok":
            remarks.append(f"Not run: {row.name}, because {row.reason}. {row.detail}")
        elif not row.control:
            cells = row.name, row.recipe, str(row.settings["size"]), row.weights, duration(seconds)
            table.add_row(*(Text(printable(cell)) for cell in cells))
            if row.name in earlier and (reasons := list(why_again(row, earlier[row.name]))):
                remarks.append(f"{row.name} trains again, because {', and '.join(reasons)}.")
    yield table
    yield from (*remarks, *machine.passed_over)
    yield f"Controls: {', '.join(row.name for row in plan.rows if row.control) or 'none'}."
    if plan.earlier:
        yield f"This adds to {plan.earlier.path}, and keeps its folds, external data and board options."
        for source in absent_externals(plan.earlier):
            yield f"Its external data is no longer at {source.path}; give --external to score new rows on it."
    where = "SLURM" if suite.on == "slurm" else ", ".join(machine.devices)
    trials = f"{folds} fold(s) and {max((row.origin.seeds for row in plan.rows), default=1)} seed(s)"
    yield f"Plan: {trials} on {where}; roughly {duration(total)} if none is done yet."
    datasets = [data.dataset, *data.externals]
    if data.pool and any(registry.find(row.method).spec.uses_pool for row in plan.rows):
        datasets.append(data.pool)
    elif data.pool:
        yield "The pool is not used: no method in this run learns from unlabelled images."
    pixels = sum(cache_bytes(dataset.samples, sizes_of(plan.rows)) for dataset in datasets)
    yield f"Cache: {zoo_home()} ({decimal(pixels)} of pixels, then weights and stages; ZOO_HOME moves it)."
    if total > LONG_PLAN:
        count = max(FEWEST_QUICK_SAMPLES, round(len(lengths) * QUICK_PLAN / total, -2))
        yield "For a quick look first: " + (
            f"{command} --limit {count:.0f}" if command else f"pass limit={count:.0f}"
        )
