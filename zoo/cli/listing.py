import json
import sys

from rich import box
from rich.table import Table
from rich.text import Text

from zoo.cli import options as o
from zoo.cli.show import show
from zoo.registry.discovery import discover


def list_methods(as_json: o.Json = False, plugins: o.Plugins = None) -> None:
    """List the methods, and the plugin that each came from."""
    registry = discover(plugins or [])
    for problem in (*registry.complaints(), *registry.clashes()):
        print(problem, file=sys.stderr)
    methods = [
        {
            "name": entry.spec.name,
            "family": entry.family,
            "plugin": entry.plugin,
            "summary": entry.spec.summary,
        }
        for entry in registry.methods
    ]
    if as_json:
        print(json.dumps(methods, indent=1))
        return
    table = Table("Method", "Family", "Plugin", "Summary", box=box.SIMPLE_HEAD)
    table.columns[0].no_wrap = True
    for method in methods:
        table.add_row(*map(Text, method.values()))
    from zoo.data.reading.labelling import OWN_LAYOUTS

    show(table, f"Layouts: {', '.join([*OWN_LAYOUTS, *(layout.name for layout in registry.layouts)])}")
    show(*(f"Trained models, {loader.name}: {loader.summary}" for loader in registry.loaders))
    if registry.observers:
        show(f"Observers: {', '.join(kind.__name__ for kind in registry.observers)}")
