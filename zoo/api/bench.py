"""`zoo.bench`: from data to a leaderboard."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from zoo.api.announce import announce, describe_data
from zoo.api.head_start import decode_ahead
from zoo.api.intake import Intake, Preparer, read_intake
from zoo.api.running import run_and_publish
from zoo.api.session import open_suite
from zoo.api.staging import board_options, locate_folder, stage_data
from zoo.api.watcher import Watcher, watching
from zoo.contract.errors import InputError
from zoo.contract.spec import MethodSpec
from zoo.data.cache import AUDIT_SIZE
from zoo.data.cohort import Cohort
from zoo.harness.executors import open_executor
from zoo.harness.executors.inline import Executor
from zoo.harness.folder import RunFolder
from zoo.harness.output import check_folder
from zoo.harness.plan import fit_to_data, sizes_of
from zoo.harness.rows import PlannedRow, requested_rows, resolve_rows
from zoo.harness.schedule import Stage
from zoo.harness.services import Weights, find_machine, get_weights
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.report.audit import write_audit
from zoo.report.board import import_for_report
from zoo.report.gallery import write_gallery
from zoo.report.options import check_against, check_options
from zoo.report.results import Results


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
    chosen, registry = open_suite(suite, {**options, "data": data, "methods": methods, "out": out})
    requested_rows(chosen, registry)  # A misspelt name is refused before anything slow.
    with closing(open_executor(chosen, registry)) as executor, watching(quiet) as watcher:
        watcher.say(*registry.complaints())
        intake = read_intake(chosen, registry, watcher.progress)
        if chosen.out:
            check_folder(chosen.out, intake.paths)
        watcher.say(*intake.warnings, *describe_data(intake.dataset))

        if not dry_run:
            import_for_report()  # The worker is still importing torch, so this costs no time.
        head_start = partial(decode_ahead, chosen, registry, intake.dataset)
        rows = executor.ask(resolve_rows, chosen, None if dry_run else head_start)
        rows = fit_to_data(rows, registry, intake.may_have_regions, intake.dataset.multilabel)
        machine = executor.ask(find_machine, chosen.device)
        watcher.say(*announce(chosen, intake, rows, registry, machine, command))
        if dry_run:
            return None

        cohort, rows, stage = _prepare(chosen, intake, rows, registry, executor, watcher)
        results = run_and_publish(rows, stage, registry, executor, machine.devices, watcher)
        write_audit(cohort, (*intake.warnings, *results.findings), stage.folder.private)
        pictures = cohort.prepared.inputs(max(sizes_of(rows) | {AUDIT_SIZE}))
        write_gallery(results.run, pictures, results.leader, stage.folder.private)
        return results


def _prepare(
    suite: Suite,
    intake: Intake,
    rows: list[PlannedRow],
    registry: Registry,
    executor: Executor,
    watcher: Watcher,
) -> tuple[Cohort, list[PlannedRow], Stage]:
    """Everything that can still be refused; then the folder is filled, and the weights are fetched."""
    preparer = Preparer(suite, watcher.progress)
    cohort = preparer.cohort(intake.dataset, sizes_of(rows))
    # Only the split tells whether the regions are among the training samples.
    rows = fit_to_data(rows, registry, cohort.trains_on_regions, cohort.dataset.multilabel)
    folder, identity = locate_folder(suite, intake, cohort)
    check_options(board_options(suite), cohort.dataset.classes, cohort.columns)
    _check_names(suite, rows, folder)

    pool_sizes = sizes_of(row for row in rows if registry.find(row.method).spec.uses_pool)
    pool = preparer.pool(cohort, intake.pool, pool_sizes) if intake.pool and pool_sizes else None
    externals = [preparer.external(cohort, dataset, sizes_of(rows)) for dataset in intake.externals]
    folds, external_data = stage_data(suite, intake, cohort, folder, identity, pool, externals)
    watcher.clear()
    watcher.say(*cohort.prepared.notes, *cohort.notes, *folder.info.findings, f"Run folder: {folder.path}")
    return cohort, rows, Stage(suite, folder, folds, external_data, _fetch(rows, executor, watcher))


def _check_names(suite: Suite, rows: Sequence[PlannedRow], folder: RunFolder) -> None:
    stored, planned = folder.stored_rows(), {row.name: row.method for row in rows}
    check_against(suite.against, [*((row.name, row.method) for row in stored), *planned.items()])
    for row in stored:
        if row.submitted and row.name in planned:
            raise InputError(
                f"{folder.path} has submitted predictions called '{row.name}'. "
                "Give the method another `name` in a suite, or choose another --out."
            )


def _fetch(rows: Sequence[PlannedRow], executor: Executor, watcher: Watcher) -> dict[str, Weights]:
    candidates = [each for row in rows if not row.skipped for each in row.candidates]
    sources = dict.fromkeys(each.weights for each in candidates if each.weights)
    weights = {}
    for done, source in enumerate(sources):
        watcher.progress("Getting weights", done, len(sources))
        weights[source] = executor.ask(get_weights, source)
    watcher.clear()
    return weights
