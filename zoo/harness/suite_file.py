"""A suite as a plain table: reading its TOML, and moving the paths in it."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError

_PATH_KEYS = ("data", "out", "pool", "plugins", "labels", "path", "sources", "external")


def read_suite_file(file: Path, has_data: bool) -> dict[str, Any]:
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"The suite {file} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"The suite {file} cannot be read: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"The suite {file} is not TOML: {error}. Text needs straight quotes, a path needs / and not \\, "
            "and true and false are in lower case."
        ) from error
    if not table:
        raise InputError(f"The suite {file} holds no settings. Save it, or leave --suite off.")
    table = _with_weights_beside(table, file.parent)
    return with_paths(
        table, lambda path: str(file.parent / path.expanduser()), not has_data and "data" not in table
    )


def _with_weights_beside(value: Any, folder: Path, key: str = "") -> Any:
    """A file of weights is looked for from the suite's folder, as its other paths are."""
    if isinstance(value, dict):
        return {name: _with_weights_beside(each, folder, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_weights_beside(each, folder, key) for each in value]
    is_file = key.rpartition(".")[2] == "weights" and isinstance(value, str) and (folder / value).is_file()
    return str(folder / value) if is_file else value


def with_paths(table: dict[str, Any], change: Callable[[Path], str], sources_too: bool) -> dict[str, Any]:
    def changed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(changed, value))
        if isinstance(value, dict):
            return with_paths(value, change, sources_too)
        return change(Path(value)) if isinstance(value, str | Path) else value

    keys = [key for key in _PATH_KEYS if key in table and (sources_too or key != "sources")]
    return table | {key: changed(table[key]) for key in keys}


def without_empties(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: without_empties(each) for key, each in value.items() if each not in (None, [], (), {})}
    if isinstance(value, list | tuple):
        return [without_empties(each) for each in value]
    return value.as_posix() if isinstance(value, Path) else value
