"""From the rows that a suite asks for to their complete settings. This imports the methods' code."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from zoo.contract.errors import InputError, suggestion
from zoo.contract.spec import Setting
from zoo.harness.loading import code_digest, method_class, recipe_settings
from zoo.harness.suite import OPTIONAL, RowRequest, Suite
from zoo.registry.discovery import Registry

SMALLEST_SIZE, LARGEST_SIZE = 8, 2048
WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".npz")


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
    settings: dict[str, Setting] = field(default_factory=dict)
    changes: dict[str, Setting] = field(default_factory=dict)
    grid: dict[str, tuple[Setting, ...]] = field(default_factory=dict)
    candidates: tuple[Candidate, ...] = ()
    code: str = ""
    failure: str = ""
    """Why it cannot start."""
    skipped: str = ""
    """Why it does not suit the data."""
    fallback: "PlannedRow | None" = None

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


def _resolve(request: RowRequest, suite: Suite, registry: Registry) -> PlannedRow:
    entry = registry.find(request.method)
    spec = entry.spec
    row = PlannedRow(request.name or request.method, request.method, request.recipe or suite.recipe)
    try:
        kind, code = method_class(spec), code_digest(entry)
    except Exception as error:
        return replace(
            row, failure=f"its code in {entry.plugin} did not load ({type(error).__name__}: {error})"
        )
    if row.recipe == "paper" and spec.recipes and "paper" not in spec.recipes:
        row = replace(row, recipe="fast")

    known = recipe_settings(spec, kind, row.recipe)
    names = (row.name, row.method)
    for key in request.set.keys() - known.keys():
        raise InputError(_no_such_setting(key, [replace(row, settings=known)]))
    wanted = {**_for_row(suite.set, names, known, spec.control), **request.set}
    wanted |= _for_row(suite.overrides, names, known, spec.control)
    wanted = {key: _typed(row.name, key, value, known[key]) for key, value in wanted.items()}
    grid = {
        key: tuple(dict.fromkeys(_typed(row.name, key, value, known[key]) for value in values))
        for key, values in _for_row(suite.tune, names, known, spec.control).items()
    }
    frozen = {key: value for key, value in request.resolved.items() if key in known}

    def complete(changes: Mapping[str, Setting]) -> tuple[dict[str, Setting], str | None]:
        """The recipe that suits these changes, and the initial weights."""
        source = _weights_source(kind, {**known, **frozen, **changes})
        scratch = row.recipe == "fast" and source is None and "scratch" in spec.recipes
        return recipe_settings(spec, kind, "scratch" if scratch else row.recipe), source

    candidates = []
    for values in itertools.product(*grid.values()):
        tuned = dict(zip(grid, values, strict=True))
        base, source = complete({**wanted, **tuned})
        settings = {**base, **frozen, **wanted, **tuned}
        _check(row.name, kind, settings)
        candidates.append(Candidate(settings, source, tuned))
    if not candidates:
        raise InputError("--tune needs values for each key, as in --tune lr=1e-4,1e-3.")
    base, _ = complete(wanted)
    settings = {**base, **frozen, **wanted}
    changes = {key: value for key, value in settings.items() if value != base.get(key) and key not in grid}
    fallback = spec.fallback and _resolve(
        RowRequest(method=spec.fallback, recipe=request.recipe, set=wanted), suite, registry
    )
    return replace(
        row,
        settings=settings,
        changes=changes,
        grid=grid,
        candidates=tuple(candidates),
        code=code,
        fallback=fallback or None,
    )


def _for_row(
    table: Mapping[str, Any], names: tuple[str, ...], known: Mapping[str, Any], control: bool
) -> dict[str, Any]:
    """The entries that are for this row, those that name it last. Controls take only those."""
    general, specific = {}, {}
    for full_key, value in table.items():
        owner, _, key = full_key.removeprefix(OPTIONAL).rpartition(".")
        if key in known and owner in names:
            specific[key] = value
        elif key in known and not owner and not control:
            general[key] = value
    return general | specific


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
        return f"{who} setting 'weights': the plugin chooses its own. To change that, its function must take `weights`."
    return f"{who} setting '{key}'. {suggestion(key, {name for row in rows for name in row.settings})}"


def _typed(name: str, key: str, value: Setting, like: Setting) -> Setting:
    if isinstance(like, str):
        return str(value)
    try:
        return TypeAdapter(type(like), config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{name}: {key} cannot be {value!r}. {error.errors()[0]['msg']}.") from error


def _weights_source(kind: Any, settings: Mapping[str, Setting]) -> str | None:
    if "weights" not in settings:
        return None
    default, weights = kind.default_weights(settings), str(settings["weights"])
    if weights.lower() in ("none", "default"):
        return default if weights.lower() == "default" else None
    if Path(weights).expanduser().is_file():
        return str(Path(weights).expanduser().resolve())
    if not weights.startswith("https://") and (weights.endswith(WEIGHT_FILES) or weights.count("/") != 1):
        raise InputError(
            f"weights={weights} is no file. Give default, none, a file or a hub id (owner/name)."
        )
    return weights


def _check(name: str, kind: Any, settings: Mapping[str, Any]) -> None:
    if not SMALLEST_SIZE <= settings["size"] <= LARGEST_SIZE:
        raise InputError(
            f"{name}: size must be from {SMALLEST_SIZE} to {LARGEST_SIZE}, not {settings['size']}."
        )
    if settings.get("slices", 1) < 1:
        raise InputError(f"{name}: slices must be 1 or more.")
    try:
        kind.check(settings)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
