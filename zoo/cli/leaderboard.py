from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli import options as o
from zoo.cli.show import show, show_board
from zoo.contract.errors import InputError

PAPER = "Paper"

Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.", show_default=False)]
ScoreBy = Annotated[
    str | None, o.option(o.BOARD, "Score each `patient`, or each value of a column, as one.", metavar="UNIT")
]


def leaderboard(
    runs: Runs,
    out: Annotated[
        Path | None, o.option(None, "Where to write. Default: the run, or runs/DATA-merged.", metavar="DIR")
    ] = None,
    latex: Annotated[bool, o.option(None, "Also write leaderboard.tex.", "--latex")] = False,
    rank_by: o.RankBy = None,
    positive: o.Positive = None,
    against: o.Against = None,
    by: o.By = None,
    grid: o.Grid = None,
    threshold: o.Threshold = None,
    score_by: ScoreBy = None,
    paper: Annotated[
        Path | None,
        o.option(PAPER, "Also write tables, figures, methods, BibTeX and CLAIM for LaTeX.", metavar="DIR"),
    ] = None,
    rows: Annotated[
        list[str] | None, o.option(PAPER, "A row to show. Default: all.", "--row", metavar="NAME")
    ] = None,
    columns: Annotated[
        list[str] | None,
        o.option(PAPER, "The ranking's columns, as in auroc,f1,params.", "--column", metavar="A,B"),
    ] = None,
    names: Annotated[
        list[str] | None,
        o.option(PAPER, "What to call a row, class, data set or column.", "--name", metavar="OLD=NEW"),
    ] = None,
) -> None:
    """Score a run again, or merge runs that share data and splits. Needs neither the data nor training."""
    given = o.suite_keys(locals() | {"columns": None, "names": None})
    keys = [key.strip() for each in columns or () for key in each.split(",")]
    show_board(zoo.leaderboard(**given, columns=keys, names=dict(map(_renaming, names or ()))))
    if paper:
        show(f"Paper: {paper / 'main.tex'}")


def _renaming(text: str) -> tuple[str, str]:
    """A row's own name may hold an =."""
    old, equals, new = text.rpartition("=")
    if not equals:
        raise InputError(f"--name takes OLD=NEW, not '{text}'.")
    return old.strip(), new.strip()
