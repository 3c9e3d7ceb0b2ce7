"""Run trials in worker processes, one for each device, so that a crash takes only its own trial with it."""

import logging
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loky import ProcessPoolExecutor

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress
from zoo.harness.executors import worker
from zoo.harness.executors.inline import Executor
from zoo.harness.machine import Machine, Weights, find_machine, get_weights
from zoo.harness.plan import resolve_rows
from zoo.harness.records import Row
from zoo.harness.suite import RowRequest, Suite
from zoo.harness.trial import Failure, Trial, logged
from zoo.registry.discovery import Registry

MOST_MEMORY_KEPT = 2 * 2**30
"""A worker that still holds more than this after a trial is replaced."""
_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # Or a user's `random.py` in the working folder would shadow Python's.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # We replace workers ourselves, and so always know their process.
}


@contextmanager
def _quiet_resource_trackers() -> Iterator[None]:
    """These helper processes free the locks of a worker that was killed, and would then warn of a leak."""
    before = os.environ.get("PYTHONWARNINGS", "")
    os.environ["PYTHONWARNINGS"] = f"{before},ignore:resource_tracker".lstrip(",")
    try:
        yield
    finally:
        os.environ["PYTHONWARNINGS"] = before


class Worker:
    """A pool of one process. It is loky's, because the standard pool needs a main guard in users' scripts."""

    def __init__(self) -> None:
        others = set(multiprocessing.active_children())
        environment = {**worker.KEEP_FREED_MEMORY, **os.environ, **_ENVIRONMENT}
        with _quiet_resource_trackers():
            self.pool = ProcessPoolExecutor(
                1, initializer=worker.start_worker, initargs=(os.getpid(),), env=environment
            )
            self.pool.submit(int)  # The process starts with the first task.
        (self._process,) = set(multiprocessing.active_children()) - others

    def death(self) -> str:
        """How it ended, or "". The pool misses a death while a child that the trial forked lives on."""
        if (status := self._process.exitcode) is None:
            return ""
        return next((each.name for each in signal.Signals if each == -status), f"exit status {status}")

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)


class LocalExecutor(Executor):
    def __init__(self, registry: Registry, plugins: Sequence[Path]) -> None:
        super().__init__(registry)
        self._plugins = [plugin.resolve() for plugin in plugins]
        self._workers: dict[int, Worker] = {}
        self._retired: dict[Path, int] = {}
        """The place of each GPU that is set aside, by the trial that failed on it."""

    def warm_up(self) -> None:
        """Let the first worker import torch while the command is still reading the data."""
        self._worker(0).pool.submit(worker.import_torch)

    def resolve_rows(self, requests: Sequence[RowRequest], suite: Suite) -> list[Row]:
        return self._ask(worker.with_registry, self._plugins, resolve_rows, requests, suite)

    def find_machine(self, device: str) -> Machine:
        return self._ask(find_machine, device)

    def get_weights(self, source: str) -> Weights:
        return self._ask(get_weights, source)

    def run(
        self, trials: Sequence[Trial], devices: Sequence[str], progress_of: Callable[[str], Progress]
    ) -> Iterator[tuple[Trial, Failure | None]]:
        waiting, busy = deque(trials), dict[int, tuple[Trial, Future[Any], Path]]()

        def give_work(reports: str) -> None:
            for place, device in enumerate(devices):
                if waiting and place not in busy and place not in self._retired.values():
                    trial = waiting.popleft()
                    report = Path(reports, trial.folder.name)
                    task = worker.with_registry, self._plugins, worker.work_on, trial, device, report
                    busy[place] = trial, self._worker(place).pool.submit(*task), report

        with TemporaryDirectory(prefix="zoo-progress-", ignore_cleanup_errors=True) as reports:
            give_work(reports)
            while busy:
                wait(
                    [future for _, future, _ in busy.values()], worker.SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED
                )
                for place, (trial, future, report) in list(busy.items()):
                    if not (future.done() or self._workers[place].death()):
                        progress_of(trial.title)(*worker.read_report(report).step)
                        continue
                    del busy[place]
                    failure = self._outcome(trial, future, place, devices[place])
                    if moves := bool(failure) and self._tries_elsewhere(trial, place, devices):
                        waiting.appendleft(trial)
                    give_work(reports)  # First, so that the device works while the caller writes the board.
                    if not moves:
                        yield trial, failure

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].stop()

    def _worker(self, place: int) -> Worker:
        if place in self._workers and self._workers[place].death():
            self._workers.pop(place).stop()
        if place not in self._workers:
            self._workers[place] = Worker()
        return self._workers[place]

    def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._worker(0).pool.submit(function, *arguments).result()
        except BrokenExecutor as error:
            raise InputError("Loading the methods ended the worker; its output is above.") from error

    def _outcome(self, trial: Trial, future: Future[Any], place: int, device: str) -> Failure | None:
        if future.done() and not isinstance(future.exception(), BrokenExecutor):
            failure, held = future.result()
            # After an error a GPU may be unusable until its process ends.
            if held > MOST_MEMORY_KEPT or (failure and device != "cpu"):
                self._workers.pop(place).stop()
            return failure
        (dead := self._workers.pop(place)).stop()
        hint = ", as happens when memory runs out" if dead.death() == "SIGKILL" else ""
        return None if trial.done else logged(trial, Failure(f"its process ended with {dead.death()}{hint}"))

    def _tries_elsewhere(self, trial: Trial, place: int, devices: Sequence[str]) -> bool:
        """A full or faulty card fails in seconds, and would take and fail most of the queue."""
        if self._retired.pop(trial.folder, None) is not None:
            return False  # It failed on two cards, so the fault is the trial's, and the first is used again.
        if devices[place] == "cpu" or len(self._retired) >= len(devices) - 1:
            return False
        self._retired[trial.folder] = place
        logging.getLogger(__name__).warning(
            f"A trial failed on {devices[place]}. It goes to another card, and that one is set aside "
            "unless the trial fails there too."
        )
        return True
