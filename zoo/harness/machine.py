"""The devices and the initial weights. Asking for either imports torch, so a worker does it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Machine:
    devices: tuple[str, ...] = ("cpu",)
    gmacs_a_second: float = 100
    """A rough rate of one device, for the plan's estimate."""
    passed_over: tuple[str, ...] = ()
    """Why a GPU that is there is not used."""


@dataclass(frozen=True)
class Weights:
    file: Path | None = None
    digest: str = ""
    failure: str = ""


def find_machine(device: str) -> Machine:
    from zoo.training.devices import find_devices, rough_rate

    devices, passed_over = find_devices(device)
    return Machine(tuple(devices), rough_rate(devices[0]), tuple(passed_over))


def get_weights(source: str) -> Weights:
    from zoo.training.weights import WeightsUnavailableError, fetch_weights, weights_digest

    try:
        file = fetch_weights(source)
    except WeightsUnavailableError as error:
        return Weights(failure=str(error))
    return Weights(file, weights_digest(file))
