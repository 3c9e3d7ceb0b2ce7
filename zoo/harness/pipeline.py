"""From a suite to a run folder full of predictions. `run_pipeline` is the whole of it, top to bottom."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace

from zoo.contract.progress import Progress
from zoo.data.cohort import Cohort, keep_roles
from zoo.harness import earlier_run, evaluation
from zoo.harness.checks import check_grows, check_plan, check_window, column_names
from zoo.harness.data import (
    decode_and_split,
    describe_run,
    read_run_data,
    with_externals_named,
)
from zoo.harness.events import DataRead, DataSplit, Event, Notice, Planned
from zoo.harness.executors import open_executor
from zoo.harness.machine import Machine, Weights
from zoo.harness.output import claim_folder
from zoo.harness.plan import requested_rows, sizes_to_decode, skip_unsuitable, with_members_wants
from zoo.harness.run_files import decode_the_rest, save_data
from zoo.harness.schedule import Scheduler
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.scoring.options import column_named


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
        if suite.evaluate:
            suite, data = evaluation.as_evaluation(suite, data, requests, registry)
        if suite.hold_out:
            suite.hold_out = column_named(suite.hold_out, column_names(data.dataset), "hold_out")
        yield DataRead(data)

        # 2. Plan, and refuse what can be refused without a pixel.
        rows = evaluation.with_classes_met(
            executor.resolve_rows(requests, suite), data.dataset, suite, registry
        )
        rows = skip_unsuitable(
            rows, registry, data.may_have_regions, data.dataset.multilabel, data.dataset.scans
        )
        if earlier := earlier_run.find_earlier(suite, data, rows):
            rows = earlier_run.beside_earlier_rows(rows, suite, earlier)
            suite, data = earlier_run.adding_to(earlier, suite, data, registry, progress)
        stored, must_split = earlier.stored_rows() if earlier else [], not (audit or suite.evaluate)
        suite, rows = with_externals_named(suite, data), with_members_wants(rows, stored)
        check_plan(suite, data, rows, registry, earlier, must_split)
        machine = Machine() if all(row.control for row in rows) else executor.find_machine(suite.device)
        yield Planned(suite, data, tuple(rows), machine, earlier)

        # 3. Decode, find copies and split.
        sizes = sizes_to_decode(rows, stored)
        cohort = decode_and_split(data.dataset, sizes, suite, progress, must_split)
        if suite.evaluate:
            cohort, rows = evaluation.as_test_data(cohort, rows, sizes, suite, registry, progress)
        if earlier and earlier_run.keeps_its_split(earlier, suite, cohort):
            folder, old = earlier, earlier.stored_run()
            cohort = keep_roles(cohort, old.roles)
            run = describe_run(cohort, suite, data, findings_in(cohort))
            run = replace(run, identity=old.identity, split_version=old.split_version)
        else:
            run = describe_run(cohort, suite, data, findings_in(cohort))
            folder = earlier_run.choose_folder(suite, data, run, rows)
        if cohort.why_unsplit:
            claim_folder(folder.path)
            folder.mark_private()
            yield DataSplit(folder, cohort, suite, frozenset(sizes), data.warnings)
            return

        # 4. Now that the pixels and the split are known: which rows suit them, and what else those need.
        rows = skip_unsuitable(rows, registry, cohort.trains_on_regions, run.truth.multilabel, run.scans)
        check_window(rows, cohort.prepared, suite.window, registry)
        rows = evaluation.with_overlap_noted(rows, cohort, registry, progress)
        decoded = decode_the_rest(cohort, data, rows, sizes, suite, registry, progress)

        # 5. Fill the run folder. Nothing has been written to it until now.
        claim_folder(folder.path, run.identity)
        with folder.lock:
            check_grows(folder, len(run.roles), rows)  # Again, for another command may have come first.
            folder.mark_private()
            run, folds, abroad = save_data(folder, run, decoded, rows, suite, progress)
            folder.save_run(earlier_run.with_earlier_externals(run, folder))
        yield DataSplit(folder, cohort, suite, frozenset(sizes), data.warnings)
        yield from (Notice(f"{row.name}: {note}") for row in rows for note in row.notes)

        # 6. Get all initial weights, so that nothing waits for a network later.
        weights: dict[str | None, Weights] = {None: Weights()}
        points = [point for row in rows if row.status == "ok" for point in row.points]
        for done, name in enumerate(
            sources := dict.fromkeys(each.weights for each in points if each.weights)
        ):
            progress("Getting weights", done, len(sources))
            weights[name] = executor.get_weights(name)
            yield from [Notice(weights[name].failure)] if weights[name].failure else []

        # 7. Run the trials that are missing, and save each row when it is complete.
        scheduler = Scheduler(folder, folds, abroad, weights, suite, registry)
        yield from scheduler.run(rows, executor, machine.devices, progress_of)
