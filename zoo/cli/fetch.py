from typing import Annotated

import typer

from zoo.cli import options as o
from zoo.cli.show import show


def fetch(
    methods: Annotated[
        list[str] | None, o.option(None, "A method. Default: all.", "--method", "-m", metavar="NAME")
    ] = None,
    plugins: o.Plugins = None,
) -> None:
    """Put weights in ZOO_HOME, to carry to a machine with no network."""
    from zoo.api.fetch import fetch_all
    from zoo.storage.files import zoo_home

    complete = True
    for name, weights in fetch_all(methods or [], plugins or []):
        show(f"{name}: {weights.failure or weights.file or 'nothing to fetch'}")
        complete &= not weights.failure
    show(f"Copy {zoo_home() / 'weights'} into the other machine's ZOO_HOME.")
    raise typer.Exit(0 if complete else 1)
