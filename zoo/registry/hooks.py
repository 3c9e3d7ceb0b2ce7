"""The hooks that a plugin may implement."""

import pluggy

from zoo.contract.observer import Observer
from zoo.contract.samples import LayoutSpec
from zoo.contract.spec import LoaderSpec, MethodSpec

GROUP = "chestzoo"
"""The entry point group."""

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def zoo_methods() -> list[MethodSpec]:
    """The methods that this plugin offers."""
    raise NotImplementedError


@hookspec
def zoo_layouts() -> list[LayoutSpec]:
    """The data layouts that this plugin reads."""
    raise NotImplementedError


@hookspec
def zoo_loaders() -> list[LoaderSpec]:
    """The kinds of trained model that this plugin opens."""
    raise NotImplementedError


@hookspec
def zoo_observers() -> list[type[Observer]]:
    """The observers that each trial tells of its epochs. It may be none, as when a tracker is absent."""
    raise NotImplementedError
