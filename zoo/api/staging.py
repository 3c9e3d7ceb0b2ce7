"""Put prepared data into a run folder, where trials and reports find it."""

import os
import shlex
from collections.abc import Sequence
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


def stage_data(
    suite: Suite,
    intake: Intake,
    cohort: Cohort,
    out: Path | None,
    pool: Pool | None = None,
    externals: Sequence[PreparedExternal] = (),
) -> tuple[RunFolder, tuple[Fold, ...], tuple[StoredData, ...]]:
    """Claim the folder and fill it. Returns it, its folds and its external data."""
    dataset, truth = cohort.dataset, truth_of(cohort, cohort.dataset.name)
    data = data_digest(truth, cohort.prepared.keys)
    identity = digest(data, cohort.name_of_partition)
    folder = RunFolder(out or default_folder(dataset.name, identity, intake.paths))
    claim_folder(folder.path, identity)
    folder.save_data(truth, cohort.roles)

    folds = []
    for index, roles in enumerate(cohort.roles):
        usable = np.flatnonzero(pool.usable[index]) if pool else np.zeros(0, int)
        stored = StoredData(folder.truth_file, cohort.prepared.folder, folder.save_roles(roles, usable))
        pool_place = (
            (pool.prepared.folder, digest(np.sort(pool.prepared.keys[usable]))) if pool else (None, "")
        )
        folds.append(Fold(index + 1, stored, digest(data, roles), *pool_place))

    stored_externals, external_data = [], []
    for each in externals:
        their_truth, prepared, roles = each.external.truth, each.cohort.prepared, each.cohort.roles[0]
        key = digest(their_truth.name, data_digest(their_truth, prepared.keys), roles)
        save_truth(folder.external_file(key), their_truth)
        stored_externals.append(StoredExternal(key, each.external.shared, each.external.notes))
        external_data.append(StoredData(folder.external_file(key), prepared.folder, folder.save_roles(roles)))

    notes = [*filter(None, [suite.note]), *dataset.notes, *cohort.prepared.notes, *cohort.notes]
    if pool:
        left_out = (~pool.usable).sum(axis=1).max()
        notes.append(
            f"The pool has {pool.usable.shape[1]:,} unlabelled samples. Left out as copies or patients of "
            f"validation or test data: {'up to ' * (suite.folds > 1)}{left_out:,}."
        )
    if dataset.scans:
        notes.append("FLOPs are for one slice.")
    info = RunInfo(
        identity=identity,
        folds=tuple(fold.data.roles.stem for fold in folds),
        options=board_options(suite),
        externals=tuple(stored_externals),
        scans=dataset.scans,
        has_patients=cohort.has_patients,
        warnings=intake.warnings,
        findings=data_findings(cohort),
        notes=tuple(notes),
        credit=dataset.credit,
        command=_repeat_command(folder.path),
    )
    folder.save_info(info)
    return folder, tuple(folds), tuple(external_data)


def _repeat_command(out: Path) -> str:
    """A board is published, so it shows no folder above the working one."""
    here = out.resolve().is_relative_to(Path.cwd())
    place = Path(os.path.relpath(out.resolve())) if here else Path(out.resolve().name)
    return shlex.join(
        ["zoo", "bench", "--suite", (place / "suite.toml").as_posix(), "--out", place.as_posix()]
    )
