"""From a suite to a run folder full of predictions. `run_pipeline` is the whole of it, top to bottom."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress
from zoo.data.cache import FILE_PROPERTIES
from zoo.data.cohort import Cohort, check_splittable, keep_roles
from zoo.harness import earlier_run
from zoo.harness.data import (
    RunData,
    as_external,
    decode,
    describe_run,
    matching_classes,
    read_externals,
    read_run_data,
    save_folds,
    split,
    split_options,
)
from zoo.harness.events import DataRead, DataSplit, Event, Notice, Planned, RowsFinished
from zoo.harness.executors import open_executor
from zoo.harness.folder import RunFolder
from zoo.harness.machine import Machine, Weights
from zoo.harness.model import check_columns
from zoo.harness.output import claim_folder
from zoo.harness.plan import requested_rows, sizes_of, skip_unsuitable
from zoo.harness.records import Row
from zoo.harness.schedule import RowTrials, run_rows
from zoo.harness.suite import Suite
from zoo.harness.trial import DataFiles
from zoo.registry.discovery import Registry
from zoo.scoring.options import check_against, check_options
from zoo.storage.files import relative_path


def run_pipeline(
    suite: Suite,
    registry: Registry,
    progress_of: Callable[[str], Progress],
    findings_in: Callable[[Cohort], tuple[str, ...]],
    audit: bool = False,
) -> Generator[Event]:
    """`progress_of` gives the progress bar of a trial's title, or of "". An `audit` takes any data."""
    requests, progress = requested_rows(suite, registry), progress_of("")
    with closing(open_executor(suite, registry)) as executor:
        # 1. Read the files and tables, while a worker imports torch.
        data = read_run_data(suite, registry, progress, need_labels=not audit)
        yield DataRead(data)

        # 2. Plan, and refuse what can be refused without a pixel.
        rows = executor.resolve_rows(requests, suite)
        rows = skip_unsuitable(rows, registry, data.may_have_regions, data.dataset.multilabel)
        asked = [row.name for row in rows]
        if earlier := earlier_run.find_earlier(suite, data, asked):
            own_externals, suite = suite.external, earlier_run.inherit(suite, earlier)
            if suite.external != own_externals:
                data = replace(data, externals=read_externals(suite, registry, progress))
        _check_plan(suite, data, rows, registry, earlier)
        if not audit:
            check_splittable(data.dataset, split_options(suite))
        machine = Machine() if all(row.control for row in rows) else executor.find_machine(suite.device)
        yield Planned(suite, data, tuple(rows), machine, earlier)

        # 3. Decode, find copies and split. Only the split tells if the regions are among the training data.
        sizes, rename = sizes_of(rows), suite.data_sources()[0].rename
        cohort = split(data.dataset, decode(data.dataset, sizes, suite, progress), suite, progress, not audit)
        run = describe_run(cohort, suite, data, findings_in(cohort))
        folder = earlier_run.choose_folder(suite, data, run, asked)
        if earlier and earlier_run.keeps_its_split(earlier, suite, cohort, run):
            folder, old = earlier, earlier.stored_run()
            cohort = keep_roles(cohort, old.roles)
            run = describe_run(cohort, suite, data, findings_in(cohort))
            run = replace(run, identity=old.identity, split_version=old.split_version)
        if cohort.why_unsplit:
            claim_folder(folder.path)
            folder.mark_private()
            yield DataSplit(folder, cohort, suite, frozenset(sizes), data.warnings)
            return
        rows = skip_unsuitable(rows, registry, cohort.trains_on_regions, cohort.dataset.multilabel)
        pool_sizes = sizes_of(row for row in rows if registry.find(row.method).spec.uses_pool)
        pool = (
            (data.pool, decode(data.pool, pool_sizes, suite, progress)) if data.pool and pool_sizes else None
        )
        externals = [
            as_external(cohort, each, decode(each, sizes, suite, progress), rename, registry)
            for each in data.externals
        ]

        # 4. Fill the run folder. Nothing has been written to it until now.
        claim_folder(folder.path, run.identity)
        with folder.lock:
            _check_grows(folder, len(run.roles), asked)  # Again, for another command may have come first.
            folder.mark_private()
            run, folds = save_folds(folder, run, cohort, pool)
            run = replace(run, externals=tuple(external for external, _ in externals))
            folder.save_run(earlier_run.with_earlier_externals(run, folder))
        abroad = [
            DataFiles(folder.external_file(each.key), its.prepared.folder, folder.save_roles(its.roles[0]))
            for each, its in externals
        ]
        yield DataSplit(folder, cohort, suite, frozenset(sizes), data.warnings)

        # 5. Get all initial weights, so that nothing waits for a network later.
        weights: dict[str | None, Weights] = {None: Weights()}
        sources = dict.fromkeys(each.weights for row in rows if row.status == "ok" for each in row.points)
        for done, source in enumerate(filter(None, sources)):
            progress("Getting weights", done, len(sources))
            weights[source] = executor.get_weights(source)
            yield from [Notice(weights[source].failure)] if weights[source].failure else []

        # 6. Run the trials that are missing, and save each row when it is complete.
        work = {}
        for row in rows:
            spec, row = registry.find(row.method).spec, _with_origin(row, suite, registry, folder)
            work[row.name] = RowTrials(row, spec, folder, folds, abroad, weights, suite.window)
            work[row.name].discard_damaged()
        for event in run_rows(work, executor, machine.devices, progress_of):
            for row in event.rows if isinstance(event, RowsFinished) else ():
                if not folder.save_row(row) and row.status != "ok":
                    yield Notice(f"{row.name}: {row.reason}. Its earlier result stays on the board.")
            yield event


def _check_plan(
    suite: Suite, data: RunData, rows: Sequence[Row], registry: Registry, earlier: RunFolder | None
) -> None:
    planned = {row.name: row.method for row in rows}
    for dataset in (data.dataset, *data.externals):
        columns = {*FILE_PROPERTIES, *(name for sample in dataset.samples for name in sample.columns)}
        for row in (row for row in rows if row.status == "ok"):
            check_columns(registry.find(row.method).spec, columns, f"'{dataset.name}'")
        if dataset is data.dataset:
            check_options(dataset.classes, columns, **vars(suite.board_options))
        else:
            matching_classes(data.dataset.classes, dataset, suite.data_sources()[0].rename)
    stored = earlier.stored_rows() if earlier else []
    check_against(suite.against, [*((row.name, row.method) for row in stored), *planned.items()])
    if earlier and not suite.hold_out:
        _check_grows(earlier, suite.folds, list(planned))


def _check_grows(folder: RunFolder, folds: int, asked: Sequence[str]) -> None:
    if loss := earlier_run.why_it_would_shrink(folder, folds, asked):
        raise InputError(f"{loss}, or choose another --out.")
    for row in folder.stored_rows():
        if row.submitted and row.name in asked:
            raise InputError(
                f"{folder.path} has submitted predictions called '{row.name}'. "
                "Give the method another `name` in a suite, or choose another --out."
            )


def _with_origin(row: Row, suite: Suite, registry: Registry, folder: RunFolder) -> Row:
    """So that the run's suite can repeat this row after later commands that had other plugins or pools."""
    plugins = tuple(relative_path(file, folder.path) for file in suite.plugins)
    uses_pool = registry.find(row.method).spec.uses_pool
    pool = relative_path(suite.pool, folder.path) if suite.pool and uses_pool else None
    return replace(row, origin=replace(row.origin, plugins=plugins, pool=pool))
