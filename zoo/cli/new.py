from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.show import show


def new(name: Annotated[str, typer.Argument(help="The method's name, such as my-net.")]) -> None:
    """Start a plugin package that installs, passes its test and shows on the board as it is."""
    from zoo.authoring.new import new_plugin

    folder = f"./{new_plugin(name, Path())}"
    show(
        f"Wrote {folder}. Next:",
        f"  pip install -e {folder}",
        f"  zoo check {name}",
        f"  zoo bench -m {name}",
    )
