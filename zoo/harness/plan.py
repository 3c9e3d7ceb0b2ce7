"""From the rows that a suite asks for to rows with complete settings, in the order that they run."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError, suggestion
from zoo.contract.spec import MethodSpec, Setting
from zoo.harness import settings as layers
from zoo.harness.machine import Machine
from zoo.harness.method_code import CORE_VERSIONS, method_class, plugin_digest
from zoo.harness.model import images_for, sizes_in
from zoo.harness.public import public_method, public_settings, weights_in_words
from zoo.harness.records import GridPoint, Origin, Row
from zoo.harness.samples import OTHER_ROWS_COLUMNS
from zoo.harness.suite import Recipe, RowRequest, Suite
from zoo.registry.discovery import ENSEMBLE, SAVED_MODEL, Registry

TRAINING_SHARE = 0.7
SECONDS_A_TRIAL = 3


def requested_rows(suite: Suite, registry: Registry) -> list[RowRequest]:
    """The suite's rows and the controls. A name that is unknown or taken twice is refused."""
    asked = suite.methods or [RowRequest(method=name) for name in registry.one_of_each_family()]
    if any(row.method == "all" for row in asked):
        named = [row for row in asked if row.method != "all"]
        everything = registry.names(lambda spec: spec.name not in [row.name or row.method for row in named])
        asked = [*named, *(RowRequest(method=name) for name in everything)]
    rows = _with_short_names([row for at, row in enumerate(asked) if row not in asked[:at]], suite, registry)
    names = Counter(row.name or row.method for row in rows)
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two rows are called '{twice[0]}'. Give each its own `name` in the suite.")
    controls = registry.names(lambda spec: spec.control)
    rows += [RowRequest(method=name) for name in controls if name not in names]
    for row in rows:
        registry.find(row.method)
    return rows


def resolve_rows(registry: Registry, requests: Sequence[RowRequest], suite: Suite) -> list[Row]:
    """This imports the methods' code. A setting that no row has is refused."""
    rows = [_resolve(request, suite, registry) for request in requests]
    rows = _with_columns_control(rows, registry)
    for request, row in zip(requests, rows, strict=True):
        for key in {**request.set, **request.tune}:
            _check_is_used(f"{row.name}.{key}", [row])
    for key in {**suite.set, **suite.overrides, **suite.tune}:
        if key not in suite.may_go_unused:
            _check_is_used(key, [*rows, *(row.fallback for row in rows if row.fallback)])
    return rows


def resolve_one(
    name: str, registry: Registry, changes: Mapping[str, Setting] | None = None, recipe: Recipe = "fast"
) -> Row:
    """One method's complete settings, checked as a run would check them."""
    (row,) = resolve_rows(
        registry, [RowRequest(method=name, recipe=recipe, set=dict(changes or {}))], Suite()
    )
    if row.status == "failed":
        raise InputError(f"{name}: {row.reason}. {row.detail}")
    return row


def skip_unsuitable(
    rows: Sequence[Row], registry: Registry, has_regions: bool, multilabel: bool, scans: bool = False
) -> list[Row]:
    """Mark the rows that do not suit the data, and add their fallbacks. Controls first, then the cheapest."""
    fitted = {row.name: row for row in rows}
    for row in rows:
        spec, reason = registry.find(row.method).spec, ""
        if row.control and row.status == "skipped":
            reason = "no row needs it"
        elif scans and (row.images or (spec.received and spec.family != SAVED_MODEL)):
            reason = "it works on single images, and this data is scans"
        elif multilabel and "multilabel" not in spec.handles and not spec.received:
            reason = "it does not handle multi-label data"
        elif "regions" in spec.needs and not has_regions:
            reason = "it needs boxes or lesion masks, and the training data has none"
            if row.fallback:
                for other in skip_unsuitable([row.fallback], registry, has_regions, multilabel, scans):
                    fitted.setdefault(other.name, other)
                reason += f"; {row.fallback.name} runs instead"
        if not reason:
            fitted[row.name] = replace(row, trains_on_regions=row.trains_on_regions and has_regions)
        elif row.control:
            del fitted[row.name]
        else:
            fitted[row.name] = replace(row, status="skipped", reason=reason)

    def cost(row: Row) -> tuple[bool, float]:
        spec = registry.find(row.method).spec
        return not row.control, sum(_gmacs_an_image(spec, point) for point in row.points)

    return sorted(fitted.values(), key=cost)


def why_again(row: Row, earlier: Row) -> Iterator[str]:
    """What differs between a planned row and the finished row of its name, and so makes it train again."""
    if earlier.method != row.method:
        yield "it names another method"
        return
    before, now = {**earlier.settings, **earlier.grid}, public_settings({**row.settings, **row.grid})
    if changed := [key for key in now if before.get(key, now[key]) != now[key]]:
        yield f"its settings differ ({', '.join(changed)})"
    if earlier.code and earlier.code != row.code:
        yield "its plugin's source has changed"
    for part, version in CORE_VERSIONS.items():
        if any(trial.versions.get(part) != version for trial in earlier.trials):
            yield f"chestzoo's {part} code has changed"
    if earlier.origin.seed != row.origin.seed:
        yield "its seed differs"


def rough_seconds(row: Row, spec: MethodSpec, folds: int, lengths: Sequence[int], machine: Machine) -> float:
    """`lengths` are the samples' numbers of slices."""
    if row.status != "ok":
        return 0
    images = sum(min(length, int(row.settings.get("slices", 1))) for length in lengths)
    overhead = 0 if spec.control else SECONDS_A_TRIAL
    each = [images * _gmacs_an_image(spec, point) / machine.gmacs_a_second + overhead for point in row.points]
    further_seeds = (row.origin.seeds - 1) * sum(each) / len(each)
    return folds * (sum(each) + further_seeds) / len(machine.devices)


def sizes_of(rows: Iterable[Row]) -> set[int]:
    """Every input size that these rows or their fallbacks may need."""
    running = [each for row in rows if row.status != "skipped" for each in (row, row.fallback) if each]
    return {size for row in running for point in row.points for size in sizes_in(point.settings)}


def with_members_wants(rows: Sequence[Row], earlier: Sequence[Row]) -> list[Row]:
    """An ensemble needs every further image that a row it may draw on does."""
    members = [row for row in (*rows, *earlier) if row.status == "ok" and not (row.control or row.pretrained)]
    images = tuple({name: None for row in members for name in row.images})
    return [replace(row, images=images) if row.method == ENSEMBLE.name else row for row in rows]


def sizes_to_decode(rows: Sequence[Row], earlier: Sequence[Row]) -> set[int]:
    """An ensemble also draws on the rows of earlier commands."""
    members = earlier if any(row.method == ENSEMBLE.name for row in rows) else ()
    sizes = (row.grid.get("size") or [row.settings["size"]] for row in members if "size" in row.settings)
    return sizes_of(rows) | {int(size) for each in sizes for size in each}


def _with_short_names(rows: Sequence[RowRequest], suite: Suite, registry: Registry) -> list[RowRequest]:
    """The row of a model or backbone on disk goes by a short name, and never by its path."""
    named, taken = [], {row.name for row in rows} | set(() if suite.evaluate else registry.names(bool))
    for row in rows:
        spec = registry.find(row.method).spec
        if spec.received:
            others = (f"{spec.name} (received{f' {count}' * (count > 1)})" for count in itertools.count(1))
            taken.add(
                name := row.name
                or next(each for each in itertools.chain([spec.name], others) if each not in taken)
            )
            source = str(Path(row.method).resolve()) if Path(row.method).exists() else row.method
            row = row.model_copy(update={"name": name, "method": source})
        elif suite.evaluate and not spec.control:
            raise InputError(
                f"'{row.method}' is a method to train, and `zoo evaluate` trains nothing. Give a model, such "
                "as RUN/models/resnet18 or a Hugging Face id without `hf:`, or use `zoo bench`."
            )
        elif not row.name and public_method(row.method) != row.method:
            row = row.model_copy(update={"name": f"{row.method.partition(':')[0]}:{Path(row.method).name}"})
        named.append(row)
    return named


def _with_columns_control(rows: Sequence[Row], registry: Registry) -> list[Row]:
    """The control that sees only columns is given those that the other rows ask for, if any does."""
    specs = [registry.find(row.method).spec for row in rows]
    columns = "|".join(sorted({name for spec in specs if not spec.control for name in spec.metadata}))

    def given(row: Row) -> Row:
        if not columns:
            return replace(row, status="skipped")
        settings = {**row.settings, "columns": columns}
        return replace(row, settings=settings, points=(GridPoint(settings, None),))

    return [
        given(row) if OTHER_ROWS_COLUMNS in spec.metadata else row
        for row, spec in zip(rows, specs, strict=True)
    ]


def _resolve(request: RowRequest, suite: Suite, registry: Registry, inherited: Sequence[str] = ()) -> Row:
    """`inherited` are the names of the row that this one is the fallback of. It takes that row's settings."""
    entry = registry.find(request.method)
    spec, name, recipe = entry.spec, request.name or request.method, request.recipe or suite.recipe
    seed = (0 if spec.control or spec.received else suite.seed) if request.seed is None else request.seed
    seeds = 1 if spec.control or spec.received else request.seeds or suite.seeds
    row = Row(
        name,
        request.method,
        family=entry.family,
        control=spec.control,
        recipe="fast" if entry.recipes and recipe not in entry.recipes else recipe,
        pretrained=bool(spec.received),
        plugin=entry.plugin,
        origin=Origin(seed=seed, seeds=seeds, in_script=entry.module is None),
    )
    try:
        kind, code = method_class(spec), plugin_digest(entry)
    except (Exception, SystemExit) as error:
        reason = f"its code did not load ({type(error).__name__})"
        return replace(row, status="failed", reason=reason, detail=f"{entry.plugin}: {error}")

    if spec.received:  # It is scored as it is, so no setting reaches it.
        settings = {**kind.defaults, **spec.settings}
        points, images = [GridPoint(settings, None)], images_for(spec, kind, settings)
        return replace(row, recipe="", settings=settings, code=code, points=tuple(points), images=images)

    def resolve(chosen: Mapping[str, Setting], on_top: Mapping[str, Setting]) -> dict[str, Setting]:
        return layers.resolve(entry, kind, layers.recipe_in_force(entry, kind, row.recipe, chosen), on_top)

    # A bare key is for every row but the controls.
    names = [*([] if spec.control or spec is ENSEMBLE else [""]), request.method, *inherited, name]
    known = layers.resolve(entry, kind, row.recipe)
    try:
        grid = layers.tuning_grid(request, suite, names, known)
        chosen = layers.chosen_settings(request, suite, names, kind, known)
        chosen = {key: value for key, value in chosen.items() if key not in grid}
        points = []
        for values in itertools.product(*grid.values()):
            tuned = dict(zip(grid, values, strict=True))
            layers.check_settings(kind, settings := resolve(chosen | tuned, chosen | tuned))
            points.append(GridPoint(settings, layers.weights_source(kind, settings), tuned))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error

    unchanged = resolve(chosen, {})
    # Tuned weights choose between two recipes, so a value that equals one may still change the other.
    changes = {
        key: value for key, value in chosen.items() if value != unchanged.get(key) or "weights" in grid
    }
    fallback = None
    if spec.fallback:
        other: dict[str, object] = {
            "method": spec.fallback,
            "name": request.name and f"{name} ({spec.fallback})",
            "resolved": {},
        }
        fallback = _resolve(request.model_copy(update=other), suite, registry, [request.method, name])
    return replace(
        row,
        settings=unchanged | chosen,
        changes=changes,
        grid=grid,
        weights=""
        if spec.control or spec is ENSEMBLE
        else ", ".join(dict.fromkeys(map(_weights_of, points))),
        trains_on_regions="regions" in spec.needs or getattr(kind, "uses_regions", False),
        code=code,
        images=tuple({name: 0 for point in points for name in images_for(spec, kind, point.settings)}),
        points=tuple(points),
        fallback=fallback,
    )


def _weights_of(point: GridPoint) -> str:
    if point.weights is None:
        return "none" if "weights" in point.settings else "plugin's own"
    if point.settings["weights"] == "default" and "://" in point.weights:
        return point.weights.partition("?")[0].rpartition("/")[2]  # The method's own choice, so it is public.
    return weights_in_words(point.weights)


def _check_is_used(full_key: str, rows: Sequence[Row]) -> None:
    owner, _, key = full_key.rpartition(".")
    meant = [row for row in rows if (owner in (row.name, row.method) if owner else not row.control)]
    if owner and not meant:
        nearest = suggestion(owner, (row.name for row in rows))
        raise InputError(f"'{full_key}' names the method '{owner}', which is not in this run. {nearest}")
    if key in layers.RETIRED or any(key in row.settings or row.status == "failed" for row in meant):
        return
    who = f"{meant[0].name} has no" if len(meant) == 1 else "No method in this run has the"
    if key == "weights":
        raise InputError(
            f"{who} setting 'weights': the plugin chooses its own. "
            "To change that, its function must take `weights`."
        )
    raise InputError(f"{who} setting '{key}'. {suggestion(key, {k for row in meant for k in row.settings})}")


def _gmacs_an_image(spec: MethodSpec, point: GridPoint) -> float:
    """A training pass costs three forward passes, and a float32 prediction two."""
    settings = point.settings
    frozen = bool(settings.get("freeze")) and point.weights is not None
    epoch = 3 * (0.3 if frozen else 1)
    passes = TRAINING_SHARE * (frozen + float(settings.get("epochs", 1)) * epoch) + 2 * (1 - TRAINING_SHARE)
    passes = 2 if spec.received else passes
    return spec.gmacs * (float(settings["size"]) / 224) ** 2 * passes
