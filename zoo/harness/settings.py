"""What decides a row's settings: `resolve` lists the layers. Also their types and the initial weights."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from zoo.contract.errors import InputError
from zoo.contract.method import Method
from zoo.contract.spec import Setting, Settings
from zoo.harness.suite import RowRequest, Suite
from zoo.registry.discovery import Registered

SIZES = range(8, 2049)
SLICES = 16
"""How many of a scan's slices an image method sees, unless its `slices` setting says otherwise."""
WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".npz")
RETIRED = ("resident", "graphs")
"""Settings that format 1's models and suites hold. They changed no result, and are ignored."""
_NOT_PART_OF_A_RECIPE = ("backbone", "weights", "model")


def resolve(
    entry: Registered, kind: type[Method], recipe: str, chosen: Settings | None = None
) -> dict[str, Setting]:
    """A method's complete settings. Each layer overrides those before it."""
    spec, chosen = entry.spec, chosen or {}
    known = {**Method.defaults, **({} if "scans" in spec.handles else {"slices": SLICES}), **kind.defaults}
    borrowed = {**entry.like.settings, **entry.like.recipes.get(recipe, {})} if entry.like else {}
    layers = [
        known,
        {key: value for key, value in borrowed.items() if key in known and key not in _NOT_PART_OF_A_RECIPE},
        spec.settings,
        spec.recipes.get(recipe, {}),
        chosen,  # See `chosen_settings`; a point of the tuning grid goes on top of those.
    ]
    return {key: value for layer in layers for key, value in layer.items()}


def chosen_settings(
    request: RowRequest, suite: Suite, names: Sequence[str], kind: type[Method], known: Settings
) -> dict[str, Setting]:
    """What the user's suite and options put on top of the recipe. Each layer overrides those before it."""
    layers = [
        # A run's own suite pins the recipe as it stood. A setting that is newer takes its class's default.
        {**kind.defaults, **request.resolved} if request.resolved else {},
        addressed_to(names, suite.set),
        request.set,
        addressed_to(names, suite.overrides),
    ]
    merged = {key: value for layer in layers for key, value in layer.items() if key in known}
    return {key: typed(key, value, known[key]) for key, value in merged.items()}


def tuning_grid(
    request: RowRequest, suite: Suite, names: Sequence[str], known: Settings
) -> dict[str, tuple[Setting, ...]]:
    """The values to try for each key. `--set` cancels a row's own."""
    overrides = addressed_to(names, suite.overrides)
    tuned = {key: values for key, values in request.tune.items() if key not in overrides}
    tuned |= addressed_to(names, suite.tune)
    if not all(tuned.values()):
        raise InputError("--tune needs values for each key, as in --tune lr=1e-4,1e-3.")
    return {
        key: tuple(dict.fromkeys(typed(key, value, known[key]) for value in values))
        for key, values in tuned.items()
        if key in known
    }


def recipe_in_force(entry: Registered, kind: type[Method], recipe: str, chosen: Settings) -> str:
    """`fast` counts on initial weights, so `scratch` replaces it where there are none."""
    has_scratch = recipe == "fast" and "scratch" in entry.recipes
    return (
        "scratch"
        if has_scratch and not weights_source(kind, resolve(entry, kind, recipe, chosen))
        else recipe
    )


def addressed_to[T](names: Sequence[str], table: Mapping[str, T]) -> dict[str, T]:
    """The entries `NAME.KEY` for these names, of which a later one counts more. "" takes the bare keys."""
    entries = [(*key.rpartition("."), value) for key, value in table.items()]
    return {key: value for name in names for owner, _, key, value in entries if owner == name}


def typed(key: str, value: Setting, like: Setting) -> Setting:
    """The user's value in the type of the recipe's. A file of weights becomes an absolute path."""
    if key == "weights":
        return _weights(str(value))
    if isinstance(like, str):
        return str(value)
    try:
        return TypeAdapter(type(like), config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{key} cannot be {value!r}. {error.errors()[0]['msg']}.") from error


def weights_source(kind: type[Method], settings: Mapping[str, Setting]) -> str | None:
    """The hub id, URL or file of the initial weights."""
    if "weights" not in settings:
        return None
    default, weights = kind.default_weights(settings), _weights(str(settings["weights"]))
    return {"none": None, "default": default}.get(weights, weights)


def with_weights(settings: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """With the `weights` setting, or each of its values in a tuning grid, put another way."""
    if (weights := settings.get("weights")) is None:
        return dict(settings)
    changed = tuple(map(change, weights)) if isinstance(weights, tuple | list) else change(weights)
    return {**settings, "weights": changed}


def check_settings(kind: type[Method], settings: Mapping[str, Any]) -> None:
    if settings["size"] not in SIZES:
        raise InputError(f"size must be from {SIZES[0]} to {SIZES[-1]}, not {settings['size']}.")
    if settings.get("slices", 1) < 1:
        raise InputError("slices must be 1 or more.")
    kind.check(settings)


def _weights(text: str) -> str:
    if text.lower() in ("none", "default"):
        return text.lower()
    if text.startswith(("hf:", "hf-hub:")):
        return text
    if (file := Path(text).expanduser()).is_file():
        return str(file.resolve())
    is_hub_id = text.count("/") == 1 and not text.endswith(WEIGHT_FILES) and not file.is_absolute()
    if not is_hub_id and not text.startswith("https://"):
        raise InputError(f"weights={text} is no file. Give default, none, a file or a hub id (owner/name).")
    return text
