"""What most operations start with: the suite and the plugins."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo.contract.spec import MethodSpec
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registered, Registry, discover

EMBEDDED_SUITE = Path(__file__).with_name("phantoms.toml")


def open_suite(file: str | Path | None, options: Mapping[str, Any]) -> tuple[Suite, Registry]:
    """With no data and no suite file, the embedded suite. A `MethodSpec` among the methods is registered."""
    methods = options.get("methods")
    methods = [methods] if isinstance(methods, str | MethodSpec) else list(methods or [])
    specs = [method for method in methods if isinstance(method, MethodSpec)]
    names = [method.name if isinstance(method, MethodSpec) else method for method in methods]
    if file is None and options.get("data") is None and not options.get("sources"):
        file = EMBEDDED_SUITE
    given = {**options, "methods": names, **({"on": "inline"} if specs else {})}
    suite = Suite.combine(Path(file) if file else None, given)
    registry = discover(suite.plugins)
    registry.methods += [Registered(spec, "the calling script") for spec in specs]
    return suite, registry
