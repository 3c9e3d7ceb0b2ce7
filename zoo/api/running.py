"""Run the planned rows, and keep the board up to date meanwhile."""

from collections.abc import Sequence
from functools import partial

from zoo.api.publish import Publisher
from zoo.api.watcher import Watcher
from zoo.harness.executors.inline import Executor
from zoo.harness.job import RECORD_FILE, Failure, Job, Record
from zoo.harness.rows import PlannedRow
from zoo.harness.schedule import RowWork, Stage, run_rows
from zoo.harness.stored import read_json
from zoo.registry.discovery import Registry
from zoo.report.cells import duration
from zoo.report.results import Results


def run_and_publish(
    rows: Sequence[PlannedRow],
    stage: Stage,
    registry: Registry,
    executor: Executor,
    devices: Sequence[str],
    watcher: Watcher,
) -> Results:
    work = {row.name: RowWork(row, registry.find(row.method), stage) for row in rows}
    by_name, publisher = {row.name: row for row in rows}, Publisher(stage.folder)
    trained = {job.folder for row in work.values() for job in row.missing() if job.folder.is_dir()}

    def title(job: Job) -> str:
        return _title(job, by_name[job.row], stage.suite.folds)

    def ended(job: Job, failure: Failure | None) -> None:
        watcher.clear(title(job))
        if failure:
            watcher.say(f"{title(job)} failed: {failure.detail or failure.reason}\n  Log: {job.log}")
        elif job.done and not registry.find(job.method).spec.control:
            seconds = read_json(job.folder / RECORD_FILE, Record).seconds or 0
            did = (
                "predicted the external data"
                if job.folder in trained
                else f"training took {duration(seconds)}"
            )
            watcher.say(f"{title(job)}: done; {did}.")
            trained.add(job.folder)

    remaining = len(work)
    for finished in run_rows(
        work, executor, devices, lambda job: partial(watcher.progress, job=title(job)), ended
    ):
        for row in finished:
            stage.folder.save_row(row)
        remaining -= len(finished)
        if remaining and any(not row.control for row in finished):
            publisher.write_suite(stage.suite)
            publisher.write(final=False)
    executor.close()
    publisher.write_suite(stage.suite)
    return publisher.write(final=True)


def _title(job: Job, row: PlannedRow, folds: int) -> str:
    parts = [job.row, *(f"{key}={job.settings[key]}" for key in row.grid)]
    parts += [f"fold {job.fold}"] * (folds > 1) + [f"seed {job.seed}"] * (row.seeds > 1)
    return ", ".join(parts)
