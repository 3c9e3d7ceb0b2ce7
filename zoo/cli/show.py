"""Results go to standard output."""

import sys
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType

if TYPE_CHECKING:
    from zoo.report.results import Results


def show(*parts: RenderableType) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))


def show_board(results: "Results") -> None:
    from zoo.report.terminal import summary_table

    assert results.folder is not None
    show(summary_table(results), f"Board: {results.folder / 'leaderboard.md'}")
