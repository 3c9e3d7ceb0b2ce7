"""Put prepared data into a run folder, where trials and reports find it."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zoo.api.intake import Intake, Pool, PreparedExternal
from zoo.data.cohort import Cohort
from zoo.harness.folder import RunFolder, RunInfo, StoredExternal
from zoo.harness.job import StoredData
from zoo.harness.output import claim_folder, default_folder
from zoo.harness.records import BoardOptions
from zoo.harness.schedule import Fold
from zoo.harness.suite import Suite
from zoo.harness.truth import data_digest, save_truth, truth_of
from zoo.report.findings import data_findings
from zoo.storage.names import digest


def board_options(suite: Suite) -> BoardOptions:
    return BoardOptions(suite.rank_by, suite.positive, suite.against, tuple(suite.by), suite.grid)


def locate_folder(suite: Suite, intake: Intake, cohort: Cohort) -> tuple[RunFolder, str]:
    """The run's folder, still untouched, and the hash of its data and split."""
    name = cohort.dataset.name
    identity = digest(data_digest(truth_of(cohort, name), cohort.prepared.keys), cohort.name_of_partition)
    return RunFolder(suite.out or default_folder(name, identity, intake.paths)), identity


def stage_data(
    suite: Suite,
    intake: Intake,
    cohort: Cohort,
    folder: RunFolder,
    identity: str,
    pool: Pool | None = None,
    externals: Sequence[PreparedExternal] = (),
) -> tuple[tuple[Fold, ...], tuple[StoredData, ...]]:
    """Claim the folder and fill it. Returns its folds and its external data."""
    claim_folder(folder.path, identity)
    truth = truth_of(cohort, cohort.dataset.name)
    folder.save_data(truth, cohort.roles)
    folds = tuple(_save_folds(folder, cohort, data_digest(truth, cohort.prepared.keys), pool))
    saved = [_save_external(folder, each) for each in externals]
    info = RunInfo(
        identity=identity,
        folds=tuple(fold.data.roles.stem for fold in folds),
        options=board_options(suite),
        externals=tuple(stored for stored, _ in saved),
        scans=cohort.dataset.scans,
        has_patients=cohort.has_patients,
        lacks_some_patients=bool((cohort.patients == "").any()),
        warnings=intake.warnings,
        findings=data_findings(cohort),
        notes=tuple(_notes(suite, cohort, pool)),
        credit=cohort.dataset.credit,
        command=_repeat_command(folder.path),
    )
    folder.save_info(info)
    return folds, tuple(data for _, data in saved)


def shown_path(path: Path) -> str:
    """A board is published, so it shows no folder above the working one."""
    path, here = path.resolve(), Path.cwd().resolve()
    return path.relative_to(here).as_posix() if path.is_relative_to(here) else path.name


def _save_folds(folder: RunFolder, cohort: Cohort, data: str, pool: Pool | None) -> Iterator[Fold]:
    for index, roles in enumerate(cohort.roles):
        usable = np.flatnonzero(pool.usable[index]) if pool else None
        stored = StoredData(folder.truth_file, cohort.prepared.folder, folder.save_roles(roles, usable))
        pool_digest = digest(np.sort(pool.prepared.keys[usable])) if pool else ""
        yield Fold(
            index + 1, stored, digest(data, roles), pool.prepared.folder if pool else None, pool_digest
        )


def _save_external(folder: RunFolder, each: PreparedExternal) -> tuple[StoredExternal, StoredData]:
    truth, prepared, roles = each.external.truth, each.cohort.prepared, each.cohort.roles[0]
    key = digest(truth.name, data_digest(truth, prepared.keys), roles)
    save_truth(folder.external_file(key), truth)
    data = StoredData(folder.external_file(key), prepared.folder, folder.save_roles(roles))
    return StoredExternal(key, each.external.shared, each.external.notes), data


def _notes(suite: Suite, cohort: Cohort, pool: Pool | None) -> Iterator[str]:
    yield from filter(None, [suite.note])
    yield from (*cohort.dataset.notes, *cohort.prepared.notes, *cohort.notes)
    if pool:
        left_out = (~pool.usable).sum(axis=1).max()
        yield (
            f"The pool has {pool.usable.shape[1]:,} unlabelled samples. Left out as copies or patients of "
            f"validation or test data: {'up to ' * (suite.folds > 1)}{left_out:,}."
        )
        yield from (f"In the pool: {note}" for note in pool.prepared.notes)
    if cohort.dataset.scans:
        yield "FLOPs are for one slice."


def _repeat_command(out: Path) -> str:
    place = shown_path(out)
    return shlex.join(["zoo", "bench", "--suite", Path(place, "suite.toml").as_posix(), "--out", place])
