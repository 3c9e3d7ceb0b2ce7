"""Run everything in this process: for methods from a notebook, and for debugging."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from zoo.contract.progress import Progress
from zoo.harness.job import Failure, Job
from zoo.harness.trial import run_job
from zoo.registry.discovery import Registry

Argument = TypeVar("Argument")
Answer = TypeVar("Answer")
SpareWork = Callable[[Callable[[], bool]], None]
"""Done only while another process works out an answer. It is given a way to ask if that has come."""


class Executor:
    """The other executors override where the work is done."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def ask(
        self,
        service: Callable[[Argument, Registry], Answer],
        argument: Argument,
        meanwhile: SpareWork | None = None,
    ) -> Answer:
        return service(argument, self._registry)

    def run(
        self, jobs: Sequence[Job], devices: Sequence[str], progress: Callable[[Job], Progress]
    ) -> Iterator[tuple[Job, Failure | None]]:
        """Yield each job as it ends."""
        for job in jobs:
            yield job, run_job(job, self._registry, devices[0], progress(job))

    def close(self) -> None:
        pass
