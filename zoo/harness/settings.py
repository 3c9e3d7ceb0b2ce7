"""A row's settings: which of the user's are meant for it, their types, and its initial weights."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from zoo.contract.errors import InputError
from zoo.contract.method import Method
from zoo.contract.spec import Setting

OPTIONAL = "?"
"""Marks a key that no row need have: `-m` may have left out the methods that the file meant it for."""

SIZES = range(8, 2049)
WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".npz")

T = TypeVar("T")


def meant_for[T](
    table: Mapping[str, T], names: tuple[str, ...], known: Mapping[str, Any], control: bool
) -> dict[str, T]:
    """The entries for a row with these `names`; the first name counts most. Controls must be named."""
    owners = [*([] if control else [""]), *reversed(names)]
    entries = [(*key.removeprefix(OPTIONAL).rpartition("."), value) for key, value in table.items()]
    return {
        key: value for name in owners for owner, _, key, value in entries if owner == name and key in known
    }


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


def with_weight_files(settings: Mapping[str, Any], change: Callable[[Path], str]) -> dict[str, Any]:
    """With each local file of weights, alone or in a grid, put another way."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(Path(value)) if Path(str(value)).is_absolute() else value

    return {key: changed(value) if key == "weights" else value for key, value in settings.items()}


def check_settings(kind: type[Method], settings: Mapping[str, Any]) -> None:
    if settings["size"] not in SIZES:
        raise InputError(f"size must be from {SIZES[0]} to {SIZES[-1]}, not {settings['size']}.")
    if settings.get("slices", 1) < 1:
        raise InputError("slices must be 1 or more.")
    kind.check(settings)


def _weights(text: str) -> str:
    if text.lower() in ("none", "default"):
        return text.lower()
    if (file := Path(text).expanduser()).is_file():
        return str(file.resolve())
    is_hub_id = text.count("/") == 1 and not text.endswith(WEIGHT_FILES) and not file.is_absolute()
    if not is_hub_id and not text.startswith("https://"):
        raise InputError(f"weights={text} is no file. Give default, none, a file or a hub id (owner/name).")
    return text
