"""`zoo.leaderboard`: score a run again, or merge runs, from their stored predictions alone."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.api.staging import shown_path
from zoo.contract.errors import InputError
from zoo.harness.folder import RunFolder
from zoo.harness.merging import merged_run
from zoo.harness.output import claim_folder
from zoo.report.board import write_board
from zoo.report.options import check_against
from zoo.report.results import Results, score_run
from zoo.storage.files import user_path
from zoo.storage.names import slug


def leaderboard(
    runs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    latex: bool = False,
    rank_by: str | None = None,
    positive: str | None = None,
    against: str | None = None,
    by: str | Sequence[str] | None = None,
    grid: int | None = None,
) -> Results:
    """Write the board into `out`. The options replace the first run's, for this board only."""
    paths = [runs] if isinstance(runs, str | Path) else runs
    folders = list({path.resolve(): RunFolder.open(path) for path in map(user_path, paths)}.values())
    if not folders:
        raise InputError("Name at least one run folder.")
    columns = (by,) if isinstance(by, str) else tuple(by) if by else None
    asked = {"rank_by": rank_by, "positive": positive, "against": against, "by": columns, "grid": grid}
    changes: dict[str, Any] = {key: value for key, value in asked.items() if value is not None}

    run = merged_run(folders)
    check_against(against, [(row.name, row.method) for row in run.rows])
    if changes or len(folders) > 1:
        repeats = [folder.info.command for folder in folders]
        run = replace(run, command="\n".join([*repeats, _command(folders, changes)]))
    results = score_run(replace(run, options=replace(run.options, **changes)))

    merged = Path("runs") / f"{slug(run.truth.name.lower())}-merged"
    target = user_path(out) if out else merged if len(folders) > 1 else folders[0].path
    if len(folders) == 1 and target.resolve() == folders[0].path.resolve():
        with folders[0].board_lock():
            return write_board(results, target, latex=latex)
    claim_folder(target)
    return write_board(results, target, latex=latex)


def _command(folders: Sequence[RunFolder], changes: dict[str, Any]) -> str:
    words = ["zoo", "leaderboard", *(shown_path(folder.path) for folder in folders)]
    for key, value in changes.items():
        for each in value if isinstance(value, tuple) else [value]:
            words += [f"--{key.replace('_', '-')}", str(each)]
    return shlex.join(words)
