"""`zoo.audit`: what was read, leaks and shortcuts. It trains no network and imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.api.announce import describe_data
from zoo.api.intake import Intake, Preparer, read_intake
from zoo.api.running import run_and_publish
from zoo.api.session import open_suite
from zoo.api.staging import board_options, locate_folder, stage_data
from zoo.api.watcher import Watcher, watching
from zoo.data.cohort import Cohort
from zoo.harness.executors.inline import Executor
from zoo.harness.folder import RunFolder
from zoo.harness.output import check_folder, claim_folder
from zoo.harness.plan import fit_to_data, sizes_of
from zoo.harness.rows import PlannedRow, resolve_rows
from zoo.harness.schedule import Stage
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.report.audit import write_audit
from zoo.report.findings import data_findings
from zoo.report.options import check_options
from zoo.report.results import Results, score_run


@dataclass(frozen=True)
class Audit:
    findings: tuple[str, ...]
    report: Path
    """The run's private/audit.md."""
    splits: Path | None = None
    """Its splits.csv. Data that cannot be split has none, and no `results`."""
    results: Results | None = None
    """The controls' scores, beside any rows that the folder already had."""


def audit(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    suite: str | Path | None = None,
    quiet: bool = False,
    **options: Any,
) -> Audit:
    """Read, split and run the controls, in the folder that `zoo.bench` would use with the same options."""
    chosen, registry = open_suite(suite, {**options, "data": data, "out": out})
    chosen = chosen.only_controls(registry.names(lambda spec: spec.control))
    with watching(quiet) as watcher:
        intake = read_intake(chosen, registry, watcher.progress)
        if chosen.out:
            check_folder(chosen.out, intake.paths)
        watcher.say(*registry.complaints(), *intake.warnings, *describe_data(intake.dataset))
        rows = resolve_rows(chosen, registry) if chosen.methods else []
        cohort = Preparer(chosen, watcher.progress).cohort(intake.dataset, sizes_of(rows), must_split=False)
        watcher.clear()
        watcher.say(*cohort.notes)
        folder, identity = locate_folder(chosen, intake, cohort)

        if cohort.why_unsplit:
            claim_folder(folder.path)
            folder.mark_private()
            findings = (*intake.warnings, *data_findings(cohort))
            return Audit(findings, write_audit(cohort, findings, folder.private))
        if any(not row.control for row in folder.stored_rows()):
            # Its folds, external data and options belong to the methods' rows; its controls ran with them.
            claim_folder(folder.path, identity)
            watcher.say(f"{folder.path} has a board already, with {len(folder.roles)} fold(s). It is kept.")
            results = score_run(folder.load())
            as_run = Preparer(chosen.model_copy(update={"folds": len(folder.roles)}), watcher.progress)
            cohort = as_run.cohort(intake.dataset, ())
        else:
            results = _run_controls(chosen, intake, cohort, rows, registry, folder, identity, watcher)
        findings = (*intake.warnings, *results.findings)
        return Audit(findings, write_audit(cohort, findings, folder.private), folder.splits_file, results)


def _run_controls(
    suite: Suite,
    intake: Intake,
    cohort: Cohort,
    rows: list[PlannedRow],
    registry: Registry,
    folder: RunFolder,
    identity: str,
    watcher: Watcher,
) -> Results:
    check_options(board_options(suite), cohort.dataset.classes, cohort.columns)
    rows = fit_to_data(rows, registry, cohort.trains_on_regions, cohort.dataset.multilabel)
    folds, _ = stage_data(suite, intake, cohort, folder, identity)
    stage = Stage(suite, folder, folds, externals=(), weights={})
    return run_and_publish(rows, stage, registry, Executor(registry), ["cpu"], watcher)
