import json
from dataclasses import asdict
from typing import Annotated

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from zoo.cli import options as o
from zoo.cli.show import show


def info(
    method: str,
    classes: Annotated[int, typer.Option(min=1, metavar="K", help="The number of classes to count for.")] = 2,
    as_json: o.Json = False,
    plugins: o.Plugins = None,
) -> None:
    """A method's paper, recipes and cost at the paper's size. Downloads nothing."""
    from zoo.api.info import method_info

    about = method_info(method, classes, plugins or [])
    if as_json:
        print(json.dumps(asdict(about), indent=1))
        return
    table = Table("Setting", *about.recipes, box=box.SIMPLE_HEAD)
    for key in about.recipes["fast"]:
        table.add_row(Text(key), *(Text(str(recipe.get(key, ""))) for recipe in about.recipes.values()))
    show(f"{about.name}: {about.summary}", f"Plugin: {about.plugin}", f"Paper: {about.paper or 'none'}")
    show(f"Default weights: {about.weights}", table)
    if about.params is not None:
        macs = "" if about.macs is None else f", {about.macs:,} MACs"
        show(f"With {classes} classes at {about.size} px: {about.params:,} params{macs}")
    if about.cost_failure:
        show(f"Its {'cost' if about.params is None else 'MACs'} could not be counted: {about.cost_failure}")
