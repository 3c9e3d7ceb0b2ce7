"""Results go to standard output."""

import sys
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType

from zoo.storage.names import printable

if TYPE_CHECKING:
    from zoo.report.results import Results


def show(*parts: RenderableType) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)
    for part in parts:
        is_text = isinstance(part, str)
        console.print(printable(str(part)) if is_text else part, soft_wrap=is_text)


def show_board(results: Results) -> None:
    from zoo.report.terminal import summary_table

    assert results.folder is not None
    show(summary_table(results), f"Board: {results.folder / 'leaderboard.md'}")
    show_explorer(results)


def show_explorer(results: Results) -> None:
    from zoo.report.explorer import PAGE

    if results.folder and (page := results.folder / "private" / PAGE).is_file():
        show(f"Explore the cases in a browser: {page}")
