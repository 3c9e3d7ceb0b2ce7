"""The steps of planning that import torch. A worker does them, so that the command itself never has to."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.harness.rows import resolve_rows
from zoo.registry.discovery import Registry
from zoo.storage.names import digest


@dataclass(frozen=True)
class Machine:
    devices: tuple[str, ...]
    gmacs_a_second: float
    """A rough rate of one device, for the plan's estimate."""


@dataclass(frozen=True)
class Weights:
    file: Path | None = None
    digest: str = ""
    failure: str = ""


def find_machine(device: str, registry: Registry) -> Machine:
    from zoo.training.devices import rough_rate, usable_devices

    devices = usable_devices(device)
    return Machine(tuple(devices), rough_rate(devices[0]))


def get_weights(source: str, registry: Registry) -> Weights:
    from zoo.training.weights import WeightsUnavailableError, fetch_weights

    try:
        file = fetch_weights(source)
    except WeightsUnavailableError as error:
        return Weights(failure=str(error))
    return Weights(file, digest(file.read_bytes()))


SERVICES: dict[str, Callable[[Any, Registry], Any]] = {
    service.__name__: service for service in (resolve_rows, find_machine, get_weights)
}
