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
from zoo.harness.suite import Suite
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
    def ended(job: Job, failure: Failure | None) -> None:
        title = _title(job, stage.suite)
        watcher.clear(title)
        if failure:
            watcher.say(f"{title} failed: {failure.detail or failure.reason}\n  Log: {job.log}")
        elif job.done and not registry.find(job.method).spec.control:
            seconds = read_json(job.folder / RECORD_FILE, Record).seconds or 0
            watcher.say(f"{title}: done; training took {duration(seconds)}.")

    publisher = Publisher(stage.folder)
    work = {row.name: RowWork(row, registry.find(row.method), stage) for row in rows}
    remaining = len(work)
    for finished in run_rows(
        work, executor, devices, lambda job: partial(watcher.progress, job=_title(job, stage.suite)), ended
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


def _title(job: Job, suite: Suite) -> str:
    return job.row + f", fold {job.fold}" * (suite.folds > 1) + f", seed {job.seed}" * (suite.seeds > 1)
