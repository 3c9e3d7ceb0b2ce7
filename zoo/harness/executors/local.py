"""Run trials in worker processes, one for each device, so that a crash takes only its own trial with it."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_type_hints

import psutil

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress
from zoo.harness.executors.inline import Answer, Argument, Executor, SpareWork
from zoo.harness.executors.process import KEEP_FREED_MEMORY, kill_descendants, record_failure
from zoo.harness.job import Failure, Job
from zoo.harness.stored import from_plain, to_plain
from zoo.registry.discovery import Registry

MOST_MEMORY_KEPT = 2 * 2**30
"""A worker that still holds more than this after a trial is replaced."""
SECONDS_BETWEEN_CHECKS = 0.1

# Ctrl-C reaches the workers too, but the command decides when they end. This comes before the slow imports.
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "from zoo.harness.executors.worker import main; main()"
)


@dataclass(frozen=True)
class Message:
    worker: Worker
    kind: str
    """`answer`, `refusal`, `progress` or `death`."""
    content: Any


class Worker:
    """One process. Whatever it says goes into `inbox`."""

    def __init__(self, plugins: Sequence[Path], inbox: queue.SimpleQueue[Message]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _START, *map(str, plugins)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**KEEP_FREED_MEMORY, **os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            encoding="utf-8",
        )
        threading.Thread(target=self._relay, args=(inbox,), daemon=True).start()

    def send(self, name: str, argument: Any) -> None:
        assert self._process.stdin
        with suppress(OSError):  # Its death is noticed when the answer is awaited.
            self._process.stdin.write(json.dumps([name, argument]) + "\n")
            self._process.stdin.flush()

    def death(self) -> str:
        """How it ended, or nothing if it lives."""
        status = self._process.poll()
        if status is None:
            return ""
        return next((each.name for each in signal.Signals if each == -status), f"exit status {status}")

    def holds_too_much(self) -> bool:
        try:
            memory = psutil.Process(self._process.pid).memory_info()
        except psutil.NoSuchProcess:
            return False
        return memory.rss - getattr(memory, "shared", 0) > MOST_MEMORY_KEPT

    def stop(self) -> None:
        if not self.death():
            kill_descendants(self._process.pid)
            self._process.kill()
            self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _relay(self, inbox: queue.SimpleQueue[Message]) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                # A site's start-up script may print, and a death may cut a line short.
                with suppress(ValueError, TypeError):
                    inbox.put(Message(self, *json.loads(line)))


class LocalExecutor(Executor):
    def __init__(self, registry: Registry, plugins: Sequence[Path]) -> None:
        super().__init__(registry)
        self._plugins = [plugin.resolve() for plugin in plugins]
        self._workers: dict[int, Worker] = {}
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()

    def warm_up(self) -> None:
        """Let the first worker import torch while the command is still reading the data."""
        self._worker(0).send("warm_up", None)

    def ask(
        self,
        service: Callable[[Argument, Registry], Answer],
        argument: Argument,
        meanwhile: SpareWork | None = None,
    ) -> Answer:
        worker = self._worker(0)
        worker.send(service.__name__, to_plain(argument))
        if meanwhile:
            meanwhile(lambda: not self._inbox.empty() or bool(worker.death()))
        message = self._next_message([worker])
        if message.kind == "death":
            raise InputError(
                f"Loading the methods ended the worker ({message.content}); its output is above."
            )
        if message.kind == "refusal":
            raise InputError(message.content)
        return from_plain(message.content, get_type_hints(service)["return"])

    def run(
        self, jobs: Sequence[Job], devices: Sequence[str], progress: Callable[[Job], Progress]
    ) -> Iterator[tuple[Job, Failure | None]]:
        waiting = deque(jobs)
        busy: dict[Worker, tuple[int, Job]] = {}

        def give_work(place: int) -> None:
            if waiting:
                worker, job = self._worker(place), waiting.popleft()
                busy[worker] = place, job
                worker.send("trial", [to_plain(job), devices[place]])

        try:
            for place in range(len(devices)):
                give_work(place)
            while busy:
                message = self._next_message(busy)
                place, job = busy[message.worker]
                if message.kind == "progress":
                    progress(job)(*message.content)
                    continue
                del busy[message.worker]
                failure = _failure(job, message)
                # After an error a GPU may be unusable until its process ends.
                if message.worker.holds_too_much() or (failure and devices[place] != "cpu"):
                    message.worker.stop()
                give_work(place)  # First, so that the device works while the caller writes the board.
                yield job, failure
        finally:
            for worker in busy:
                worker.stop()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def _worker(self, place: int) -> Worker:
        if place in self._workers and self._workers[place].death():
            self._workers.pop(place).stop()
        if place not in self._workers:
            self._workers[place] = Worker(self._plugins, self._inbox)
        return self._workers[place]

    def _next_message(self, workers: Collection[Worker]) -> Message:
        """A closed pipe is no sure sign of death: a child that the trial forked may keep it open."""
        while True:
            if self._inbox.empty() and (dead := next(filter(Worker.death, workers), None)):
                return Message(dead, "death", dead.death())
            with suppress(queue.Empty):
                message = self._inbox.get(timeout=SECONDS_BETWEEN_CHECKS)
                if message.worker in workers:
                    return message


def _failure(job: Job, message: Message) -> Failure | None:
    if message.kind == "answer":
        return from_plain(message.content, Failure | None)
    if job.done:
        return None
    hint = ", as happens when memory runs out" if message.content == "SIGKILL" else ""
    return record_failure(job, Failure(f"its process ended with {message.content}{hint}"))
