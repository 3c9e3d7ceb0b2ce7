"""`zoo.bench`: from data to a leaderboard."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from zoo.api.announce import announce, describe_data
from zoo.api.intake import Intake, Preparer, read_intake
from zoo.api.publish import Publisher
from zoo.api.session import open_suite
from zoo.api.staging import board_options, stage_data
from zoo.api.watcher import Watcher, watching
from zoo.contract.errors import InputError, suggestion
from zoo.contract.spec import MethodSpec
from zoo.data.cache import AUDIT_SIZE
from zoo.data.cohort import Cohort
from zoo.harness.executors import open_executor
from zoo.harness.executors.inline import Executor
from zoo.harness.job import RECORD_FILE, Failure, Job, Record
from zoo.harness.output import check_folder
from zoo.harness.plan import fit_to_data, sizes_of
from zoo.harness.rows import PlannedRow, requested_rows, resolve_rows
from zoo.harness.schedule import RowWork, Stage, run_rows
from zoo.harness.services import find_machine, get_weights
from zoo.harness.stored import read_json
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.report.audit import write_audit
from zoo.report.cells import duration
from zoo.report.gallery import write_gallery
from zoo.report.results import Results, check_options


def bench(
    data: str | Path | None = None,
    methods: str | MethodSpec | Sequence[str | MethodSpec | dict[str, Any]] | None = None,
    out: str | Path | None = None,
    *,
    suite: str | Path | None = None,
    dry_run: bool = False,
    quiet: bool = False,
    command: str = "",
    **options: Any,
) -> Results | None:
    """Train the methods on shared splits, write the board into `out`, and return its results.

    `options` are a suite's keys, such as `folds=5` or `set={"epochs": 3}`. A dry run returns `None`.
    """
    chosen, registry = open_suite(suite, {**options, "data": data, "methods": methods})
    requested_rows(chosen, registry)  # A misspelt name is refused before anything slow.
    out = Path(out) if out else None
    with closing(open_executor(chosen, registry)) as executor, watching(quiet) as watcher:
        for problem in registry.problems:
            watcher.say(f"A plugin did not load: {problem}")
        intake = read_intake(chosen, registry, watcher.progress)
        if out:
            check_folder(out, intake.paths)
        for line in (*intake.warnings, *describe_data(intake.dataset)):
            watcher.say(line)

        may_have_regions = any(
            one.regions and (one.regions.boxes or one.regions.mask) for one in intake.dataset.samples
        )
        rows = executor.ask(resolve_rows, chosen)
        rows = fit_to_data(rows, registry, may_have_regions, intake.dataset.multilabel)
        machine = executor.ask(find_machine, chosen.device)
        for part in announce(chosen, intake, rows, registry, machine, command):
            watcher.say(part)
        if dry_run:
            return None

        cohort, rows, stage = _prepare(chosen, intake, rows, registry, executor, out, watcher)
        results = run_and_publish(rows, stage, registry, executor, machine.devices, watcher)
        write_audit(cohort, results.findings, stage.folder.private)
        write_gallery(
            results.run,
            cohort.prepared.inputs(max(sizes_of(rows) | {AUDIT_SIZE})),
            results.leader,
            stage.folder.private,
        )
        return results


def _prepare(
    suite: Suite,
    intake: Intake,
    rows: list[PlannedRow],
    registry: Registry,
    executor: Executor,
    out: Path | None,
    watcher: Watcher,
) -> tuple[Cohort, list[PlannedRow], Stage]:
    """Everything that can still be refused, and then the weights."""
    preparer = Preparer(suite, watcher.progress)
    cohort = preparer.cohort(intake.dataset, sizes_of(rows))
    check_options(board_options(suite), cohort.dataset.classes, cohort.columns)
    has_regions = bool((cohort.prepared.regions.marked & (cohort.roles == "train")).any(axis=1).all())
    rows = fit_to_data(rows, registry, has_regions, cohort.dataset.multilabel)
    pool_sizes = sizes_of(row for row in rows if registry.find(row.method).spec.uses_pool)
    pool = preparer.pool(cohort, intake.pool, pool_sizes) if intake.pool and pool_sizes else None
    externals = [preparer.external(cohort, dataset, sizes_of(rows)) for dataset in intake.externals]
    folder, folds, external_data = stage_data(suite, intake, cohort, out, pool, externals)
    names = {name for row in (*rows, *folder.stored_rows()) for name in (row.name, row.method)}
    if suite.against and suite.against not in names:
        raise InputError(
            f"--against names '{suite.against}', which is no row of this run. {suggestion(suite.against, names)}"
        )
    watcher.clear()
    for line in (*cohort.notes, *folder.info.findings, f"Run folder: {folder.path}"):
        watcher.say(line)

    weights = {}
    sources = list(
        dict.fromkeys(
            each.weights for row in rows if not row.skipped for each in row.candidates if each.weights
        )
    )
    for done, source in enumerate(sources):
        watcher.progress("Getting weights", done, len(sources))
        weights[source] = executor.ask(get_weights, source)
    watcher.clear()
    return cohort, rows, Stage(suite, folder, folds, external_data, weights)


def run_and_publish(
    rows: Sequence[PlannedRow],
    stage: Stage,
    registry: Registry,
    executor: Executor,
    devices: Sequence[str],
    watcher: Watcher,
) -> Results:
    def title(job: Job) -> str:
        many = [
            f", {what} {number}"
            for what, number, count in (
                ("fold", job.fold, stage.suite.folds),
                ("seed", job.seed, stage.suite.seeds),
            )
            if count > 1
        ]
        return job.row + "".join(many)

    def ended(job: Job, failure: Failure | None) -> None:
        watcher.clear(title(job))
        if failure:
            watcher.say(f"{title(job)} failed: {failure.detail or failure.reason}\n  Log: {job.log}")
        elif job.done and not registry.find(job.method).spec.control:
            seconds = read_json(job.folder / RECORD_FILE, Record).seconds or 0
            watcher.say(f"{title(job)}: done; training took {duration(seconds)}.")

    publisher = Publisher(stage.folder)
    work = {row.name: RowWork(row, registry.find(row.method), stage) for row in rows}
    remaining = len(work)
    for finished in run_rows(
        work, executor, devices, lambda job: partial(watcher.progress, job=title(job)), ended
    ):
        for row in finished:
            stage.folder.save_row(row)
        remaining -= len(finished)
        if remaining and any(not row.control for row in finished):
            publisher.write(final=False)
    executor.close()
    publisher.write_suite(stage.suite)
    return publisher.write(final=True)
