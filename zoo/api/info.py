"""What a method is and what it costs, with no data and no download."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.contract.examples import Task
from zoo.contract.spec import Setting
from zoo.harness.loading import method_class, recipe_settings
from zoo.harness.rows import PlannedRow, resolve_rows
from zoo.harness.suite import Recipe, RowRequest, Suite
from zoo.registry.discovery import Registry, discover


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


def method_info(name: str, classes: int = 2, plugins: Sequence[Path] = ()) -> MethodInfo:
    """The cost is that of the paper's recipe, or of the only one."""
    registry = discover(plugins)
    entry = registry.find(name)
    spec, fast, paper = entry.spec, lone_row(name, registry), lone_row(name, registry, recipe="paper")
    kind, names = method_class(spec), tuple(f"class {number}" for number in range(classes))
    try:
        cost = kind(paper.settings, Task(names, lesion_classes=names[-1:])).cost()
    except Exception as error:
        raise InputError(
            f"The cost of {name} cannot be counted ({type(error).__name__}: {error}). Try `zoo check {name}`."
        ) from error
    return MethodInfo(
        name=name,
        summary=spec.summary,
        family=entry.family,
        plugin=entry.plugin,
        paper=spec.paper,
        outputs=spec.outputs,
        needs=spec.needs,
        weights=fast.weights_in_words,
        recipes={recipe: recipe_settings(spec, kind, recipe) for recipe in ("fast", *spec.recipes)},
        classes=classes,
        size=int(paper.settings["size"]),
        params=cost.params if cost else None,
        macs=cost.macs if cost else None,
    )


def lone_row(
    name: str, registry: Registry, changes: Mapping[str, Setting] | None = None, recipe: Recipe = "fast"
) -> PlannedRow:
    """One method's complete settings, checked as a run would check them."""
    registry.find(name)
    # The controls would join the suite, and loading them takes longer than the rest.
    others = [entry for entry in registry.methods if not entry.spec.control or entry.spec.name == name]
    request = RowRequest(method=name, recipe=recipe, set=dict(changes or {}))
    row = resolve_rows(Suite.model_validate({"methods": [request]}), replace(registry, methods=others))[0]
    if row.failure:
        raise InputError(f"{name}: {row.failure}")
    return row
