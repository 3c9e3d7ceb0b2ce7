"""The smallest plugin: a function that builds a network."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from torch import nn

from zoo.training.network_method import NetworkMethod


def method_for(network: Callable[..., nn.Module]) -> type[NetworkMethod]:
    """The class behind `MethodSpec(network=...)`. It has a `weights` setting if the function takes one."""
    accepted = inspect.signature(network).parameters

    class FunctionMethod(NetworkMethod):
        defaults: ClassVar = {
            **NetworkMethod.defaults,
            **({"weights": "default"} if "weights" in accepted else {}),
        }

        def build(self, weights: Path | None) -> nn.Module:
            offered = {"size": self.settings["size"], "weights": weights}
            return network(
                len(self.task.classes), **{key: offered[key] for key in offered if key in accepted}
            )

    return FunctionMethod
