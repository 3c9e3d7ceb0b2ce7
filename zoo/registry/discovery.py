"""Load each plugin in its own guard, and index what it offers."""

import importlib.util
import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from zoo.contract.errors import InputError, listing, near_names
from zoo.contract.observer import Observer
from zoo.contract.samples import LayoutSpec
from zoo.contract.spec import LoaderSpec, MethodSpec, Received
from zoo.registry import hooks
from zoo.storage.names import digest

SAVED_MODEL = "saved model"
"""The family of a received model that is one of our own folders."""
ENSEMBLE = MethodSpec(
    "ensemble",
    method="zoo:Method",  # The harness makes it from the other rows' stored predictions.
    summary="The run's other rows averaged, with weights chosen on validation data",
    settings={"size": 32},
    handles=("multilabel", "scans"),
    default=False,
    gmacs=0,
)


@dataclass(frozen=True, eq=False)
class Registered:
    spec: MethodSpec
    plugin: str
    """The package or file that it came from, for people."""
    module: ModuleType | None = None
    """`None` for a spec that was passed in from a script or notebook."""
    like: MethodSpec | None = None
    """The method whose recipes it takes."""

    @property
    def recipes(self) -> tuple[str, ...]:
        return tuple({**(self.like.recipes if self.like else {}), **self.spec.recipes})

    @property
    def family(self) -> str:
        return self.spec.family or self.spec.name


@dataclass
class Registry:
    methods: list[Registered] = field(default_factory=list)
    layouts: list[LayoutSpec] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Plugins that did not load, each with its error."""
    observers: list[type[Observer]] = field(default_factory=list)
    _loaders: list[tuple[LoaderSpec, str, ModuleType]] = field(default_factory=list, init=False)
    _found: dict[str, Registered] = field(default_factory=dict, init=False)

    def find(self, name: str) -> Registered:
        """The method of this name. For `timm:NAME`, the spec comes back with its argument filled in."""
        if name not in self._found:
            entry = self._look_up(name)
            like = self._look_up(entry.spec.like).spec if entry.spec.like else None
            if like and like.like:
                raise InputError(f"{name} is like '{like.name}', which is like '{like.like}'. Name that one.")
            self._found[name] = replace(entry, like=like)
        return self._found[name]

    def _look_up(self, name: str, or_a_model: bool = True) -> Registered:
        prefix, colon, argument = name.partition(":")
        matches = [entry for entry in self.methods if entry.spec.name == prefix + colon]
        if or_a_model and not matches and Path(name, "model.json").is_file():
            return self._saved_model(Path(name))
        for loader, plugin, module in self._loaders if or_a_model and not matches else ():
            if loader.detect(name):
                spec = loader.describe(name)
                spec = replace(spec, family=loader.name, summary=spec.summary or loader.summary)
                return Registered(spec, plugin, module)
        if not matches:
            known = [entry.spec.name for entry in self.methods]
            nearest = "".join(f" Did you mean '{each}'?" for each in near_names(prefix + colon, known))
            broken = f"\nThese plugins did not load:{listing(self.problems)}" if self.problems else ""
            raise InputError(
                f"There is no method '{name}'.{nearest} A loose plugin file needs --plugin FILE.py; "
                f"`zoo list` shows the installed methods and the kinds of model.{broken}"
            )
        if len(matches) > 1:
            raise InputError(_clash(matches))
        entry = matches[0]
        if not colon:
            return entry
        if not argument:
            raise InputError(f"'{name}' needs a name after the colon, as in {name}resnet34.")
        settings = {**entry.spec.settings, entry.spec.argument: argument}
        return replace(entry, spec=replace(entry.spec, name=name, settings=settings))

    def _saved_model(self, folder: Path) -> Registered:
        """One of our own model folders, as a received model."""
        try:
            info = json.loads((folder / "model.json").read_text("utf-8"))
            entry, settings, task = self._look_up(info["method"], False), dict(info["settings"]), info["task"]
            members = [self._saved_model(file.parent).spec for file in folder.glob("state/*/model.json")]
            files = sorted(file for file in folder.rglob("*") if file.is_file() and file.suffix != ".md")
            fingerprint = digest([digest(file.read_bytes()) for file in files])
            received = Received(tuple(task["classes"]), fingerprint, task["multilabel"], info.get("window"))
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{folder / 'model.json'} is damaged. Copy it again.") from error
        own: dict[str, Any] = {"name": folder.resolve().name, "family": SAVED_MODEL, "settings": settings}
        for key in ("images", "metadata") if members else ():  # An ensemble wants what its members do.
            own[key] = tuple({name: None for member in members for name in getattr(member, key)})
        as_it_is: dict[str, Any] = {
            "recipes": {},
            "like": None,
            "needs": (),
            "fallback": None,
            "control": False,
        }
        return replace(entry, spec=replace(entry.spec, received=received, **own, **as_it_is))

    @property
    def loaders(self) -> list[LoaderSpec]:
        return [loader for loader, *_ in self._loaders]

    def complaints(self) -> list[str]:
        return [f"A plugin did not load: {problem}" for problem in self.problems]

    def clashes(self) -> list[str]:
        """A sentence for each name that is taken twice. Only using such a name is refused."""
        by_name: dict[str, list[Registered]] = {}
        for entry in self.methods:
            by_name.setdefault(entry.spec.name, []).append(entry)
        return [_clash(entries) for entries in by_name.values() if len(entries) > 1]

    def names(self, keep: Callable[[MethodSpec], bool]) -> list[str]:
        """The names that pass, of the methods that need no argument."""
        specs = (entry.spec for entry in self.methods if not entry.spec.name.endswith(":"))
        return list(dict.fromkeys(spec.name for spec in specs if keep(spec)))

    def one_of_each_family(self) -> list[str]:
        first: dict[str, str] = {}
        for entry in self.methods:
            if entry.spec.default and not entry.spec.control and not entry.spec.name.endswith(":"):
                first.setdefault(entry.family, entry.spec.name)
        return list(first.values())

    def add_plugin(self, plugin: str, module: ModuleType) -> None:
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        specs = _offered(manager.hook.zoo_methods(), MethodSpec)
        layouts = _offered(manager.hook.zoo_layouts(), LayoutSpec)
        loaders = _offered(manager.hook.zoo_loaders(), LoaderSpec)
        observing = manager.hook.zoo_observers()
        observers = [kind for result in observing for kind in result]
        if not all(isinstance(kind, type) and issubclass(kind, Observer) for kind in observers):
            raise TypeError("its hook must return a list of subclasses of zoo.Observer")
        if not (specs or layouts or loaders or observing):
            raise ValueError("it offers nothing; it needs a hook such as zoo_methods() under @zoo.hookimpl")
        self._loaders += [(loader, plugin, module) for loader in loaders]
        self.methods += [Registered(spec, plugin, module) for spec in specs]
        self.layouts += layouts
        self.observers += observers


def discover(files: Iterable[Path] = ()) -> Registry:
    """Installed plugins, then loose files. A file that the user named must load."""
    registry = Registry()
    for point in sorted(entry_points(group=hooks.GROUP), key=lambda point: point.value):
        plugin = f"{point.dist.name} ({point.value})" if point.dist else point.value
        try:
            registry.add_plugin(plugin, point.load())
        except (Exception, SystemExit) as error:
            registry.problems.append(f"{plugin}: {type(error).__name__}: {error}")
    registry.methods.append(Registered(ENSEMBLE, "chestzoo", hooks))
    for file in dict.fromkeys(Path(file).resolve() for file in files):
        try:
            registry.add_plugin(file.name, _import_file(file))
        except (Exception, SystemExit) as error:
            raise InputError(f"The plugin {file} did not load: {type(error).__name__}: {error}") from error
    return registry


def _clash(entries: list[Registered]) -> str:
    plugins = " and ".join(entry.plugin for entry in entries)
    return f"The method '{entries[0].spec.name}' is defined by {plugins}. Rename or uninstall one."


def _offered(results: list[Iterable[Any]], kind: type) -> list[Any]:
    offered = [item for result in results for item in result]
    if not all(isinstance(item, kind) for item in offered):
        raise TypeError(f"its hook must return a list of zoo.{kind.__name__}")
    return offered


def _import_file(file: Path) -> ModuleType:
    # A name of its own, so that a file called `random.py` shadows nothing.
    spec = importlib.util.spec_from_file_location(f"zoo_file_{digest(str(file))}", file)
    if spec is None:
        raise ValueError("it is not a .py file")
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Compiled afresh: cached bytecode misses an edit of the same length made within a second.
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    return module
