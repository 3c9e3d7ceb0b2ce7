"""Run everything in this process: for methods from a notebook, for audits and for debugging."""

from collections.abc import Callable, Iterator, Sequence

from zoo.contract.progress import Progress
from zoo.harness.machine import Machine, Weights, find_machine, get_weights
from zoo.harness.plan import resolve_rows
from zoo.harness.records import Row
from zoo.harness.run_trial import run_trial
from zoo.harness.suite import RowRequest, Suite
from zoo.harness.trial import Failure, Trial
from zoo.registry.discovery import Registry


class Executor:
    """Does all that imports a method's code or torch. The other executors override where."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def resolve_rows(self, requests: Sequence[RowRequest], suite: Suite) -> list[Row]:
        return resolve_rows(self._registry, requests, suite)

    def find_machine(self, device: str) -> Machine:
        return find_machine(device)

    def get_weights(self, source: str) -> Weights:
        return get_weights(source)

    def run(
        self, trials: Sequence[Trial], devices: Sequence[str], progress_of: Callable[[str], Progress]
    ) -> Iterator[tuple[Trial, Failure | None]]:
        """Yield each trial as it ends."""
        for trial in trials:
            yield trial, run_trial(trial, self._registry, devices[0], progress_of(trial.title))

    def close(self) -> None:
        pass
