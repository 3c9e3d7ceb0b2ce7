"""What a method is and what it costs, with no data and no download."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.contract.examples import Task
from zoo.contract.spec import Setting
from zoo.harness.method_code import method_class
from zoo.harness.plan import resolve_one
from zoo.harness.settings import resolve
from zoo.registry.discovery import discover


@dataclass(frozen=True)
class MethodInfo:
    name: str
    summary: str
    family: str
    plugin: str
    paper: str
    outputs: tuple[str, ...]
    needs: tuple[str, ...]
    weights: str
    """What the default recipe starts from."""
    recipes: dict[str, dict[str, Setting]]
    classes: int
    size: int
    params: int | None
    macs: int | None
    cost_failure: str
    """Why a count is missing, if it was tried."""


def method_info(name: str, classes: int = 2, plugins: Sequence[Path] = ()) -> MethodInfo:
    """The cost is that of the paper's recipe, or of the only one."""
    registry = discover(plugins)
    entry = registry.find(name)
    spec, fast, paper = entry.spec, resolve_one(name, registry), resolve_one(name, registry, recipe="paper")
    kind, names = method_class(spec), tuple(f"class {number}" for number in range(classes))
    try:
        cost = kind(paper.settings, Task(names, lesion_classes=names[-1:])).cost()
        cost_failure = cost.macs_failure if cost else ""
    except Exception as error:
        cost, cost_failure = None, f"{type(error).__name__}: {error}"
    return MethodInfo(
        name=name,
        summary=spec.summary,
        family=entry.family,
        plugin=entry.plugin,
        paper=spec.paper,
        outputs=spec.outputs,
        needs=spec.needs,
        weights=fast.weights,
        recipes={recipe: resolve(entry, kind, recipe) for recipe in ("fast", *entry.recipes)},
        classes=classes,
        size=int(paper.settings["size"]),
        params=cost.params if cost else None,
        macs=cost.macs if cost else None,
        cost_failure=cost_failure,
    )
