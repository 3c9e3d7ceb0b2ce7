from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli import options as o
from zoo.cli.show import show_board


def leaderboard(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.", show_default=False)],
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
    score_by: Annotated[
        str | None,
        o.option(o.BOARD, "Score each `patient`, or each value of a column, as one.", metavar="UNIT"),
    ] = None,
) -> None:
    """Score a run again, or merge runs that share data and splits. Needs neither the data nor training."""
    show_board(zoo.leaderboard(**o.suite_keys(locals())))
