"""Fill ZOO_HOME with initial weights, to carry to a machine with no network."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from zoo.harness.machine import Weights, get_weights
from zoo.harness.plan import requested_rows, resolve_rows
from zoo.harness.suite import Suite
from zoo.registry.discovery import discover


def fetch_all(methods: Sequence[str] = (), plugins: Sequence[Path] = ()) -> Iterator[tuple[str, Weights]]:
    """Each method's name with each file that its recipes or its fallback start from, as it arrives.

    A method that needs none gets one `Weights` with no file.
    """
    registry = discover(plugins)
    suites = (
        Suite.model_validate({"methods": methods or ["all"], "recipe": each}) for each in ("fast", "paper")
    )
    fast, paper = (resolve_rows(registry, requested_rows(suite, registry), suite) for suite in suites)
    fetched: dict[str, Weights] = {}
    for recipes in zip(fast, paper, strict=True):
        name, failure = recipes[0].name, recipes[0].reason
        rows = [each for row in recipes for each in (row, row.fallback) if each]
        sources = dict.fromkeys(each.weights for row in rows for each in row.points if each.weights)
        for source in sources:
            if source not in fetched:
                fetched[source] = get_weights(source)
            yield name, fetched[source]
        if not sources and (name in methods or not registry.find(name).spec.control):
            yield name, Weights(failure=failure)
