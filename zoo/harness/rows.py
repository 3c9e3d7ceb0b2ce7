"""From the rows that a suite asks for to their complete settings. This imports the methods' code."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from zoo.contract.errors import InputError, suggestion
from zoo.contract.method import Method
from zoo.contract.spec import MethodSpec, Setting, Settings
from zoo.harness.loading import code_digest, method_class, recipe_settings
from zoo.harness.settings import OPTIONAL, SIZES, check_settings, meant_for, typed, weights_source
from zoo.harness.suite import RowRequest, Suite
from zoo.registry.discovery import Registry

T = TypeVar("T")


@dataclass(frozen=True)
class Candidate:
    """One point of a row's tuning grid; a row that is not tuned has one."""

    settings: dict[str, Setting]
    weights: str | None
    """The hub id, URL or file of the initial weights."""
    tuned: dict[str, Setting] = field(default_factory=dict)

    @property
    def published_weights(self) -> str | None:
        return None if self.weights is None or Path(self.weights).is_absolute() else self.weights

    @property
    def weights_in_words(self) -> str:
        if self.weights is None:
            return "none" if "weights" in self.settings else "plugin's own"
        is_hub_id = self.published_weights and not self.weights.startswith("https://")
        return self.weights if is_hub_id else Path(self.weights).name


@dataclass(frozen=True)
class PlannedRow:
    name: str
    method: str
    recipe: str
    seed: int = 0
    seeds: int = 1
    settings: dict[str, Setting] = field(default_factory=dict)
    changes: dict[str, Setting] = field(default_factory=dict)
    grid: dict[str, tuple[Setting, ...]] = field(default_factory=dict)
    candidates: tuple[Candidate, ...] = ()
    code: str = ""
    failure: str = ""
    """Why it cannot start."""
    skipped: str = ""
    """Why it does not suit the data."""
    fallback: PlannedRow | None = None

    @property
    def weights_in_words(self) -> str:
        return ", ".join(dict.fromkeys(candidate.weights_in_words for candidate in self.candidates))


def resolve_rows(suite: Suite, registry: Registry) -> list[PlannedRow]:
    """The suite's rows and the controls. A setting that no row has is refused."""
    requests = requested_rows(suite, registry)
    rows = [_resolve(request, suite, registry) for request in requests]
    for key in (*suite.set, *suite.overrides, *suite.tune):
        if not key.startswith(OPTIONAL):
            _check_is_used(key, rows, registry)
    return rows


def requested_rows(suite: Suite, registry: Registry) -> list[RowRequest]:
    asked = suite.methods or [RowRequest(method=name) for name in registry.one_of_each_family()]
    if any(row.method == "all" for row in asked):
        named = [row for row in asked if row.method != "all"]
        everything = registry.names(lambda spec: spec.name not in [row.name or row.method for row in named])
        asked = [*named, *(RowRequest(method=name) for name in everything)]
    rows = [row for index, row in enumerate(asked) if row not in asked[:index]]
    names = Counter(row.name or row.method for row in rows)
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two rows are called '{twice[0]}'. Give each its own `name` in the suite.")
    rows += [
        RowRequest(method=name) for name in registry.names(lambda spec: spec.control) if name not in names
    ]
    for row in rows:
        registry.find(row.method)
    return rows


def likely_sizes(suite: Suite, registry: Registry) -> set[int]:
    """A guess that imports no method's code, and so misses a size that only its class states."""
    sizes = set()
    for request in requested_rows(suite, registry):
        spec = registry.find(request.method).spec
        chosen = request.resolved | _wanted(request, suite, spec, {"size": 0, "weights": ""})
        recipe = _recipe(request, suite, spec)
        if recipe == "fast" and "scratch" in spec.recipes and chosen.get("weights") == "none":
            recipe = "scratch"
        sizes.add((recipe_settings(spec, Method, recipe) | chosen)["size"])  # type: ignore[type-abstract]
    return {int(size) for size in sizes if size in SIZES}


def _resolve(request: RowRequest, suite: Suite, registry: Registry) -> PlannedRow:
    entry = registry.find(request.method)
    spec = entry.spec
    row = PlannedRow(
        request.name or request.method,
        request.method,
        recipe=_recipe(request, suite, spec),
        seed=suite.seed if request.seed is None else request.seed,
        seeds=1 if spec.control else request.seeds or suite.seeds,
    )
    try:
        kind, code = method_class(spec), code_digest(entry)
    except (Exception, SystemExit) as error:
        return replace(
            row, failure=f"its code in {entry.plugin} did not load ({type(error).__name__}: {error})"
        )

    row = replace(row, settings=recipe_settings(spec, kind, row.recipe), code=code)
    for key in {**request.set, **request.tune}:
        if key not in row.settings and key not in ("resident", "graphs"):
            raise InputError(_no_such_setting(key, [row]))
    try:
        row = _with_choices(row, request, suite, spec, kind)
    except InputError as error:
        raise InputError(f"{row.name}: {error}") from error
    return replace(
        row, fallback=_fallback(spec.fallback, request, suite, registry) if spec.fallback else None
    )


def _with_choices(
    row: PlannedRow, request: RowRequest, suite: Suite, spec: MethodSpec, kind: type[Method]
) -> PlannedRow:
    """`row` comes with its recipe's settings."""
    known, names = row.settings, (row.name, row.method)
    overrides = meant_for(suite.overrides, names, known, spec.control)
    wanted = _wanted(request, suite, spec, known)
    tuned = {key: values for key, values in request.tune.items() if key not in overrides}
    tuned |= meant_for(suite.tune, names, known, spec.control)
    grid = {
        key: tuple(dict.fromkeys(typed(key, value, known[key]) for value in values))
        for key, values in tuned.items()
    }
    if not all(grid.values()):
        raise InputError("--tune needs values for each key, as in --tune lr=1e-4,1e-3.")
    # A setting that is newer than a run's suite takes its class's default, not today's recipe.
    newer = {key: value for key, value in kind.defaults.items() if request.resolved and key not in grid}
    chosen = newer | {key: value for key, value in request.resolved.items() if key in known} | wanted

    def recipe_for(changes: Mapping[str, Setting]) -> dict[str, Setting]:
        scratch = "scratch" in spec.recipes and weights_source(kind, {**known, **changes}) is None
        return recipe_settings(spec, kind, "scratch") if scratch and row.recipe == "fast" else known

    candidates = []
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        settings = recipe_for(chosen | point) | chosen | point
        check_settings(kind, settings)
        candidates.append(Candidate(settings, weights_source(kind, settings), point))
    base = recipe_for(chosen)
    # Weights in the grid choose the recipe, so a change that equals one recipe still matters to the other.
    changes = {
        key: value
        for key, value in chosen.items()
        if key not in grid and (value != base.get(key) or ("weights" in grid and key in wanted))
    }
    return replace(row, settings=base | chosen, changes=changes, grid=grid, candidates=tuple(candidates))


def _wanted(request: RowRequest, suite: Suite, spec: MethodSpec, known: Settings) -> dict[str, Setting]:
    """The user's values for the `known` settings: the suite's, then the row's own, then `--set`."""
    names = request.name or request.method, request.method
    shared, overrides = (meant_for(each, names, known, spec.control) for each in (suite.set, suite.overrides))
    wanted = shared | request.set | overrides
    return {key: typed(key, value, known[key]) for key, value in wanted.items() if key in known}


def _recipe(request: RowRequest, suite: Suite, spec: MethodSpec) -> str:
    recipe = request.recipe or suite.recipe
    return "fast" if spec.recipes and recipe not in spec.recipes else recipe


def _fallback(method: str, request: RowRequest, suite: Suite, registry: Registry) -> PlannedRow:
    """It takes those of the row's settings that it has."""
    name = f"{request.name} ({method})" if request.name else method
    owners = (request.method, request.name)

    def handed_on(table: Mapping[str, T], own: Mapping[str, T]) -> dict[str, T]:
        parts = [(*key.removeprefix(OPTIONAL).rpartition("."), value) for key, value in table.items()]
        named = {key: value for owner, _, key, value in parts if owner in owners}
        return {**table, **{f"{name}.{key}": value for key, value in {**named, **own}.items()}}

    tables = {
        "set": handed_on(suite.set, request.set),
        "overrides": handed_on(suite.overrides, {}),
        "tune": handed_on(suite.tune, request.tune),
    }
    bare = RowRequest(method=method, name=name, recipe=request.recipe, seed=request.seed, seeds=request.seeds)
    return _resolve(bare, suite.model_copy(update=tables), registry)


def _check_is_used(full_key: str, rows: list[PlannedRow], registry: Registry) -> None:
    owner, _, key = full_key.rpartition(".")
    rows = [*rows, *(row.fallback for row in rows if row.fallback)]
    if owner:
        meant = [row for row in rows if owner in (row.name, row.method)]
        if not meant:
            nearest = suggestion(owner, (row.name for row in rows))
            raise InputError(f"'{full_key}' names the method '{owner}', which is not in this run. {nearest}")
    else:
        meant = [row for row in rows if not registry.find(row.method).spec.control]
    if not any(key in row.settings or row.failure for row in meant):
        raise InputError(_no_such_setting(key, meant))


def _no_such_setting(key: str, rows: list[PlannedRow]) -> str:
    who = f"{rows[0].name} has no" if len(rows) == 1 else "No method in this run has the"
    if key == "weights":
        return (
            f"{who} setting 'weights': the plugin chooses its own. "
            "To change that, its function must take `weights`."
        )
    return f"{who} setting '{key}'. {suggestion(key, {name for row in rows for name in row.settings})}"
