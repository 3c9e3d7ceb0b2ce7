from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli.show import show_board


def submit(
    run: Annotated[Path, typer.Argument(help="A folder from `zoo bench` or `zoo audit`.")],
    file: Annotated[Path, typer.Argument(help="A table with `id` and a `p:CLASS` column for each class.")],
    name: Annotated[str, typer.Option(help="The row's name.")],
) -> None:
    """Put predictions made by any other tool on a run's board."""
    show_board(zoo.submit(run, file, name))
