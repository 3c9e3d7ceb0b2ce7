"""A suite as a plain table: its TOML, the paths in it, and the values that a run keeps in private/."""

import json
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError
from zoo.harness.stored import reading

_PATH_KEYS = ("data", "out", "pool", "plugins", "labels", "path", "sources", "external")

LARGEST_SUITE, DEEPEST_SUITE = 2**20, 20

WITHHELD = "private:"
"""In a run's own suite, `private:3` stands for entry 3 of the list in `WITHHELD_FILE`."""
WITHHELD_FILE = Path("private", "suite-values.json")


def read_suite_file(file: Path, given: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """`given` are the options that will override the file. Its paths start from `base`."""
    if file.exists() and not (file.is_file() and file.stat().st_size <= LARGEST_SUITE):
        raise InputError(f"The suite {file} is not a plain file of at most 1 MB. Give a TOML file.")
    too_deep = InputError(f"The suite {file} nests lists or tables too deeply. Flatten it.")
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except RecursionError:
        raise too_deep from None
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
    if _is_deeper(table, DEEPEST_SUITE):
        raise too_deep
    overridden = {key for key in given if key in table and str(table[key]).startswith(WITHHELD)}
    table = _restored({key: value for key, value in table.items() if key not in overridden}, base)
    table = _with_weights_beside(table, base)
    has_data = "data" in given or "data" in table
    return with_paths(table, lambda path: str(base / path.expanduser()), sources_too=not has_data)


def withheld_values(folder: Path) -> list[Any]:
    if not (file := folder / WITHHELD_FILE).is_file():
        return []
    with reading(file, "Copy it again, or delete it and give the run's first command again."):
        return list(json.loads(file.read_text("utf-8")))


def _restored(value: Any, base: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _restored(each, base, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_restored(each, base, key) for each in value]
    if not (isinstance(value, str) and value.startswith(WITHHELD) and value[len(WITHHELD) :].isdecimal()):
        return value
    if (number := int(value.removeprefix(WITHHELD))) >= len(values := withheld_values(base)):
        raise InputError(
            f"The suite leaves `{key}` in its run's {WITHHELD_FILE.as_posix()}, which is not beside "
            f'it. Use the suite in its own run folder, or put your own value in place of "{value}".'
        )
    return values[number]


def _is_deeper(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_is_deeper(each, levels - 1) for each in inner)


def _with_weights_beside(value: Any, folder: Path, key: str = "") -> Any:
    """A file of weights, or a received model, is looked for from the suite's folder."""
    if isinstance(value, dict):
        return {name: _with_weights_beside(each, folder, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_weights_beside(each, folder, key) for each in value]
    is_model = key in ("method", "methods") and isinstance(value, str) and bool({*"./"} & {*value})
    is_weights = key.rpartition(".")[2] == "weights" and isinstance(value, str)
    is_file = (is_weights and (folder / value).is_file()) or (is_model and (folder / value).exists())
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
