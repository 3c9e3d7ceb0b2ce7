"""Fill the pixel cache while the worker imports torch, which leaves every other core idle."""

from collections.abc import Callable
from contextlib import suppress

from zoo.contract.errors import InputError
from zoo.contract.samples import Dataset
from zoo.data.cache import prepare
from zoo.harness.rows import likely_sizes
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry


class _TimeIsUpError(Exception):
    pass


def decode_ahead(
    suite: Suite, registry: Registry, dataset: Dataset, plan_is_ready: Callable[[], bool]
) -> None:
    """It stops for the plan, so that a refusal stays quick. The run reports any fault when it decodes."""

    def stop_for_the_plan(*_: object) -> None:
        if plan_is_ready():
            raise _TimeIsUpError

    with suppress(_TimeIsUpError, InputError):
        stop_for_the_plan()
        prepare(
            dataset.samples, likely_sizes(suite, registry), window=suite.window, progress=stop_for_the_plan
        )
