"""From a method's light spec to its class, and a hash of the code behind it."""

import ast
import gc
import inspect
import pkgutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from zoo.contract.errors import ContractError
from zoo.contract.method import Method
from zoo.contract.spec import MethodSpec, Setting
from zoo.data.cache import VERSION as PIXELS_VERSION
from zoo.registry.discovery import Registered
from zoo.storage.names import digest

CORE = Path(__file__).parent.parent
SLICES = 16
"""How many of a scan's slices an image method sees, unless its `slices` setting says otherwise."""


@contextmanager
def collector_paused() -> Iterator[None]:
    """While torch is imported, the garbage collector would walk its million objects again and again."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@collector_paused()
def method_class(spec: MethodSpec) -> type[Method]:
    if spec.network is not None:
        from zoo.training.function_method import method_for

        return method_for(_target(spec))
    if not inspect.isclass(target := _target(spec)) or not issubclass(target, Method):
        raise ContractError("method= must name a subclass of zoo.Method; a function goes in network=")
    return target


def recipe_settings(spec: MethodSpec, kind: type[Method], recipe: str) -> dict[str, Setting]:
    slices = {} if "scans" in spec.handles else {"slices": SLICES}
    return {**Method.defaults, **slices, **kind.defaults, **spec.settings, **spec.recipes.get(recipe, {})}


def code_digest(entry: Registered) -> str:
    """Changes when the plugin's code or the training code does. A notebook's method is never the same."""
    if entry.module is None:
        return uuid.uuid4().hex
    target = _target(entry.spec)
    owners = target.__mro__ if inspect.isclass(target) else [getattr(target, "func", target)]
    modules = [entry.module, *(sys.modules.get(owner.__module__) for owner in owners)]
    files = {
        *(CORE / "training").glob("*.py"),
        *(file for each in modules if each for file in _sources(each)),
    }
    return digest(PIXELS_VERSION, sorted(digest(file.read_bytes()) for file in files))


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
