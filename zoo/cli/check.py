from typing import Annotated

import typer

import zoo
from zoo.cli import options as o
from zoo.cli.show import show


def check(
    method: str,
    set: Annotated[
        list[str] | None, o.option(None, "Change a setting for the check.", metavar="KEY=VALUE")
    ] = None,
    quick: Annotated[bool, o.option(None, "Leave out whether it learns.", "--quick")] = False,
    plugins: o.Plugins = None,
    device: Annotated[str | None, o.option(o.WHERE, "cpu (default), cuda or mps.", metavar="D")] = None,
) -> None:
    """Test a method against the contract, on phantoms."""
    outcomes = zoo.check(**o.suite_keys(locals()))
    show(*(f"{'ok    ' if each.passed else 'FAILED'} {each.name}: {each.detail}" for each in outcomes))
    raise typer.Exit(0 if all(each.passed for each in outcomes) else 1)
