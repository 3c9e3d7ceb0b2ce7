from pathlib import Path
from typing import Annotated

import zoo
from zoo.cli import options as o
from zoo.cli.leaderboard import Runs, ScoreBy
from zoo.cli.show import show


def share(
    runs: Runs,
    out: Annotated[Path | None, o.option(None, "Default: RUN/DATA-board.zip.", metavar="FILE.zip")] = None,
    rank_by: o.RankBy = None,
    positive: o.Positive = None,
    against: o.Against = None,
    by: o.By = None,
    grid: o.Grid = None,
    threshold: o.Threshold = None,
    score_by: ScoreBy = None,
) -> None:
    """Zip a run's public files, with the board as one HTML page. No model, image or patient id goes in."""
    show(f"Wrote {zoo.share(**o.suite_keys(locals()))}")
