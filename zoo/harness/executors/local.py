"""Run trials in worker processes, one for each device, so that a crash takes only its own trial with it."""

import json
import os
import queue
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

import psutil

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress, silent
from zoo.harness.executors.inline import Answer, Argument, Executor
from zoo.harness.job import Failure, Job
from zoo.harness.stored import from_plain, to_plain
from zoo.registry.discovery import Registry

MOST_MEMORY_KEPT = 2 * 2**30
"""A worker that still holds more than this after a trial is replaced."""

# glibc gives each large tensor back to the system, and then pays a page fault for every 4 kB of the next.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


class WorkerDiedError(Exception):
    pass


class Worker:
    def __init__(self, plugins: Sequence[Path]) -> None:
        self._command = [sys.executable, "-P", "-m", "zoo.harness.executors.worker", *map(str, plugins)]
        self._process: subprocess.Popen[str] | None = None

    def start(self) -> "subprocess.Popen[str]":
        if self._process is None:
            environment = {**KEEP_FREED_MEMORY, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                self._command, stdin=pipe, stdout=pipe, env=environment, encoding="utf-8"
            )
        return self._process

    def call(self, name: str, argument: Any, progress: Progress = silent) -> Any:
        process = self.start()
        assert process.stdin and process.stdout
        with suppress(OSError, ValueError):  # A worker that has died or been stopped is noticed below.
            process.stdin.write(json.dumps([name, argument]) + "\n")
            process.stdin.flush()
        for line in process.stdout:
            kind, content = json.loads(line)
            if kind == "answer":
                return content
            if kind == "refusal":
                raise InputError(content)
            progress(*content)
        status = process.wait()
        self.stop()
        raise WorkerDiedError(signal.Signals(-status).name if status < 0 else f"exit status {status}")

    def holds_too_much(self) -> bool:
        memory = psutil.Process(self.start().pid).memory_info()
        return memory.rss - getattr(memory, "shared", 0) > MOST_MEMORY_KEPT

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()


class LocalExecutor(Executor):
    def __init__(self, registry: Registry, plugins: Sequence[Path]) -> None:
        super().__init__(registry)
        self._plugins = [plugin.resolve() for plugin in plugins]
        self._workers = [Worker(self._plugins)]
        self._workers[0].start()

    def ask(self, service: Callable[[Argument, Registry], Answer], argument: Argument) -> Answer:
        try:
            answer = self._workers[0].call(service.__name__, to_plain(argument))
        except WorkerDiedError as death:
            raise InputError(
                f"Loading the methods ended the worker ({death}); its output is above."
            ) from None
        return from_plain(answer, get_type_hints(service)["return"])

    def run(
        self, jobs: Sequence[Job], devices: Sequence[str], progress: Callable[[Job], Progress]
    ) -> Iterator[tuple[Job, Failure | None]]:
        self._workers += [Worker(self._plugins) for _ in devices[len(self._workers) :]]
        idle: queue.SimpleQueue[tuple[Worker, str]] = queue.SimpleQueue()
        for place in zip(self._workers, devices, strict=True):
            idle.put(place)

        def run_one(job: Job) -> tuple[Job, Failure | None]:
            worker, device = idle.get()
            try:
                return job, _run_in(worker, job, device, progress(job))
            finally:
                idle.put((worker, device))

        threads = ThreadPoolExecutor(len(devices))
        try:
            for future in as_completed([threads.submit(run_one, job) for job in jobs]):
                yield future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()


def _run_in(worker: Worker, job: Job, device: str, progress: Progress) -> Failure | None:
    try:
        failure = from_plain(worker.call("trial", [to_plain(job), device], progress), Failure | None)
    except WorkerDiedError as death:
        hint = ", as happens when memory runs out" if str(death) == "SIGKILL" else ""
        return Failure(f"its process ended with {death}{hint}")
    # After an error a GPU may be unusable until its process ends.
    if worker.holds_too_much() or (failure and device != "cpu"):
        worker.stop()
    return failure
