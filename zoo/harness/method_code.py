"""From a method's light spec to its class, and what tells one version of the code from another."""

import ast
import inspect
import pkgutil
import platform
import sys
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from zoo.contract.errors import ContractError
from zoo.contract.method import Method
from zoo.contract.spec import MethodSpec
from zoo.data.cache import VERSION as DECODING_VERSION
from zoo.harness.records import Row, TrialResult
from zoo.registry.discovery import Registered
from zoo.storage.names import digest

TRAINING_VERSION = "2"
"""Of all in `zoo` that decides a trial's predictions. Raise it when they move: a test notices that."""

CORE_VERSIONS = {"training": TRAINING_VERSION, "decoding": DECODING_VERSION}
"""Part of each trial's hash, so that raising one trains every row again."""


def method_class(spec: MethodSpec) -> type[Method]:
    if spec.network is not None:
        from zoo.training.function_method import method_for

        return method_for(_target(spec))
    if not inspect.isclass(target := _target(spec)) or not issubclass(target, Method):
        raise ContractError("method= must name a subclass of zoo.Method; a function goes in network=")
    return target


@cache  # So that it describes the code that was loaded, even if the user edits the file meanwhile.
def plugin_digest(entry: Registered) -> str:
    """A hash of the plugin's source. A notebook's method has no file, so it is never the same."""
    if entry.module is None:
        return uuid.uuid4().hex
    return files_digest(plugin_files(entry))


def plugin_files(entry: Registered) -> set[Path]:
    """With those of the plugins that its class is built on."""
    target = _target(entry.spec)
    owners = target.__mro__ if inspect.isclass(target) else [getattr(target, "func", target)]
    modules = [entry.module, *(sys.modules.get(owner.__module__) for owner in owners)]
    return {file for each in modules if each for file in _sources(each)}


def files_digest(files: Iterable[Path]) -> str:
    # Git changes the line ends on Windows.
    return digest(sorted(digest(*file.read_bytes().splitlines()) for file in files))


def versions_in_use() -> dict[str, str]:
    used = [name for name in ("numpy", "torch", "torchvision", "timm", "sklearn") if name in sys.modules]
    own = {"python": platform.python_version(), "chestzoo": version("chestzoo"), **CORE_VERSIONS}
    return own | {name: str(sys.modules[name].__version__) for name in used}


def with_other_code_marked(rows: Sequence[Row]) -> Iterator[Row]:
    """Each row, with how the code that trained it differs from the code of the run's newest trials."""
    trained = [
        (row, trial)
        for row in rows
        if not (row.submitted or row.control or row.pretrained)
        for trial in row.trials
    ]
    trained.sort(key=lambda pair: pair[1].finished)
    newest = {key: value for _, trial in trained for key, value in _results_depend_on(trial).items()}
    newest_code = {row.plugin: trial.code for row, trial in trained if not row.origin.in_script}
    for row in rows:
        differences = []
        for trial in (trial for owner, trial in trained if owner is row):
            differences += [text for key, text in _results_depend_on(trial).items() if text != newest[key]]
            if trial.code != newest_code.get(row.plugin, trial.code):
                differences.append("another version of its plugin")
        yield replace(row, other_code=", ".join(dict.fromkeys(differences)))


def _results_depend_on(trial: TrialResult) -> dict[str, str]:
    """In words. Format 1 recorded no version of our own code; it was the first."""
    ours = {key: f"chestzoo's {key} code {trial.versions.get(key, '1')}" for key in CORE_VERSIONS}
    return ours | {key: f"{key} {trial.versions[key]}" for key in ("torch", "timm") if key in trial.versions}


def _target(spec: MethodSpec) -> Any:
    target = spec.network or spec.method
    return pkgutil.resolve_name(target) if isinstance(target, str) else target


def _sources(module: ModuleType) -> set[Path]:
    """A package's files, or a lone module with the neighbours that it imports."""
    top = module.__name__.partition(".")[0]
    if top in ("zoo", "torch", *sys.stdlib_module_names):
        return set()
    if hasattr(sys.modules[top], "__path__"):
        return {file for folder in sys.modules[top].__path__ for file in Path(folder).rglob("*.py")}
    found: set[Path] = set()
    waiting = [Path(module.__file__ or "")]
    folder = waiting[0].parent
    while waiting:
        if (file := waiting.pop()) in found or not file.is_file():
            continue
        found.add(file)
        if folder.name not in ("site-packages", "dist-packages"):
            for name in _imported(file) - {"zoo"}:
                waiting += [folder / f"{name}.py", *(folder / name).rglob("*.py")]
    return found


def _imported(file: Path) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}
