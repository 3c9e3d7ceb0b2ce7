from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli.show import show_board


def remove(
    run: Annotated[Path, typer.Argument(help="A folder from `zoo bench`.")],
    row: Annotated[str, typer.Argument(help="The row's name, as on the board.")],
) -> None:
    """Delete a row from a run, with its trials and its model."""
    show_board(zoo.remove(run, row))
