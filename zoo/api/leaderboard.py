"""`zoo.leaderboard`, `zoo.submit` and `zoo.remove`: a board from stored predictions alone."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.api.publish import Publisher, draft_board
from zoo.contract.errors import InputError, suggestion
from zoo.harness.earlier_run import stored_suite
from zoo.harness.folder import RunFolder, merged_run
from zoo.harness.handover import check_paper_folder, handing_over
from zoo.harness.output import claim_folder
from zoo.harness.public import PUBLISHED, publishing
from zoo.harness.records import Run
from zoo.harness.submitted_row import add_submitted_row
from zoo.registry.references import plugin_references
from zoo.report.paper.choice import Choice
from zoo.report.results import Results, score_run
from zoo.scoring.options import check_against, check_options
from zoo.storage.files import user_path
from zoo.storage.names import command_line, slug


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
    threshold: str | float | None = None,
    score_by: str | None = None,
    paper: str | Path | None = None,
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    names: Mapping[str, str] | None = None,
) -> Results:
    """Write the board into `out`. The options replace the first run's, for this board only.

    With `paper`, also write a LaTeX paper's parts into that folder. They show only `rows`, the ranking has
    `columns`, and `names` says what to call rows, classes, data sets and columns.
    """
    folders = open_runs(runs)
    run = rescorable(
        folders,
        rank_by=rank_by,
        positive=positive,
        against=against,
        by=by,
        grid=grid,
        threshold=threshold,
        score_by=score_by,
    )
    choice = Choice(_several(rows), _several(columns), names or {})
    if paper:
        choice.check(run)
        check_paper_folder(user_path(paper))
    elif choice != Choice():
        raise InputError("--row, --column and --name choose what a paper shows. Add --paper DIR.")

    merged = Path("runs") / f"{slug(run.truth.name.lower())}-merged"
    target = user_path(out) if out else merged if len(folders) > 1 else folders[0].path
    if not (is_own := len(folders) == 1 and target.resolve() == folders[0].path.resolve()):
        claim_folder(target)
    elif not (target / PUBLISHED).exists():
        Publisher(folders[0]).write(plots=False)  # Format 1's suite and models have not passed the gate yet.
    with folders[0].lock if is_own else nullcontext(), publishing(target) as draft:
        results = draft_board(score_run(run), draft, target, latex=latex)
    if paper:
        from zoo.report.paper.files import write_paper  # It imports matplotlib.

        loose = [
            each.path / file for each in folders for row in each.stored_rows() for file in row.origin.plugins
        ]
        with handing_over(user_path(paper)) as draft:
            write_paper(results, choice, plugin_references(loose), draft)
    return results


def open_runs(runs: str | Path | Sequence[str | Path]) -> list[RunFolder]:
    paths = [runs] if isinstance(runs, str | Path) else runs
    if not (folders := {path.resolve(): RunFolder.open(path) for path in map(user_path, paths)}):
        raise InputError("Name at least one run folder.")
    return list(folders.values())


def rescorable(folders: Sequence[RunFolder], **asked: Any) -> Run:
    """All the folders' rows, as the public may see them, with the board options that were `asked` for."""
    changes = {key: value for key, value in asked.items() if value not in (None, [], ())}
    for key, convert in (("by", _several), ("threshold", str)):
        changes |= {key: convert(changes[key])} if key in changes else {}
    first = folders[0].stored_run()
    options = replace(first.options, **changes)
    check_options(first.truth.classes, first.truth.columns, **vars(options))
    run = merged_run(folders, options)
    check_against(changes.get("against"), [(row.name, row.method) for row in run.rows])
    if changes or len(folders) > 1:
        run = replace(run, command=f"{run.command}\n{_command(len(folders), changes)}")
    return run


def submit(run: str | Path, file: str | Path, name: str) -> Results:
    """Add the table's predictions to the run's board as the row `name`, replacing an earlier submission."""
    folder = RunFolder.open(user_path(run))
    add_submitted_row(folder, user_path(file), name.strip())
    return Publisher(folder).write()


def remove(run: str | Path, row: str) -> Results:
    """Delete a row from the run, with its trials and its model, and write the board again."""
    folder = RunFolder.open(user_path(run))
    with folder.lock:
        if row not in (names := [each.name for each in folder.stored_rows()]):
            raise InputError(f"{folder.path} has no row '{row}'. {suggestion(row, names)}")
        folder.remove_row(row)
        return Publisher(folder, stored_suite(folder)).write()


def _several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _command(runs: int, changes: dict[str, Any]) -> str:
    """A board is published, so it names no folder."""
    words = ["zoo", "leaderboard", *(["."] if runs == 1 else (f"RUN{number + 1}" for number in range(runs)))]
    for key, value in changes.items():
        for each in value if isinstance(value, tuple) else [value]:
            words += [f"--{key.replace('_', '-')}", str(each)]
    return command_line(words)
