"""Run trials as a SLURM job array. The jobs need no command to watch them, and a new command adopts them."""

import logging
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress
from zoo.harness.executors import cluster
from zoo.harness.executors.cluster import ArrayTask, Entry
from zoo.harness.executors.inline import Executor
from zoo.harness.executors.node import NodeRequest, report_file
from zoo.harness.executors.worker import Report, read_report
from zoo.harness.machine import Machine
from zoo.harness.stored import read_json, write_json
from zoo.harness.suite import Suite
from zoo.harness.trial import Failure, Trial, logged
from zoo.registry.discovery import Registry
from zoo.storage.files import private_cache, zoo_home
from zoo.storage.names import digest, slug

LARGEST_ARRAY = 1000
"""SLURM's default MaxArraySize allows no more."""
SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 15.0
FAILED_LOOKS = 20
"""How often in a row `squeue` may fail: a busy controller times out now and then."""
FILE_DELAY = 60.0
"""Seconds for which NFS may hide what a node wrote."""
GPU_RATE, CPU_RATE = 5000, 100
"""Billions of MACs a second, for the plan's rough time: the nodes cannot be asked yet."""

SENT_AGAIN = ("PREEMPTED", "NODE_FAIL")
"""Most clusters requeue these themselves, and we never see them."""
REASONS = {
    "CANCELLED": "was cancelled; the same command carries on from its last epoch",
    "TIMEOUT": "ran out of time; raise --slurm time=..., and it carries on from its last epoch",
    "OUT_OF_MEMORY": "ran out of memory; raise --slurm mem=...",
}


@dataclass
class SubmittedTrial:
    trial: Trial
    task_file: Path
    ours: bool = False
    """Whether this command sent it or saw it queued. An earlier command's dead job is no failure of ours."""
    ended_at: float | None = None

    def task(self) -> ArrayTask | None:
        return read_json(self.task_file, ArrayTask) if self.task_file.exists() else None


class SlurmExecutor(Executor):
    def __init__(self, registry: Registry, suite: Suite) -> None:
        super().__init__(registry)
        cluster.check_cluster()
        self._suite, self._options = suite, cluster.sbatch_options(suite.slurm)
        self._folder = private_cache("slurm")

    def find_machine(self, device: str) -> Machine:
        """Planning and downloads happen here, where there is a network. Each node finds its own device."""
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise InputError(f"There is no device '{device}' on a cluster. Choose from: auto, cpu, cuda.")
        has_gpu = device.startswith("cuda") or (device == "auto" and "gpu" in str(self._options))
        return Machine((device,), GPU_RATE if has_gpu else CPU_RATE)

    def run(
        self, trials: Sequence[Trial], devices: Sequence[str], progress_of: Callable[[str], Progress]
    ) -> Iterator[tuple[Trial, Failure | None]]:
        tasks = self._folder / "tasks"
        tasks.mkdir(parents=True, exist_ok=True)
        watched = [SubmittedTrial(trial, tasks / f"{_identity(trial)}.json") for trial in trials]
        for start in range(0, len(watched), LARGEST_ARRAY):
            yield from self._watch(watched[start : start + LARGEST_ARRAY], devices[0], progress_of)

    def _watch(
        self, waiting: list[SubmittedTrial], device: str, progress_of: Callable[[str], Progress]
    ) -> Iterator[tuple[Trial, Failure | None]]:
        pause = SHORTEST_PAUSE
        while waiting:
            with FileLock(self._folder / "lock"):  # Or two commands could both find a trial unsent.
                queue = self._read_queue(FAILED_LOOKS if any(each.ours for each in waiting) else 1)
                unsent = [each for each in waiting if _needs_sending(each, queue)]
                if unsent:
                    self._send(unsent, device)
            pending = []
            for each in [] if unsent else list(waiting):
                task = each.task()
                entry = queue.get(task) if task else None
                failure = None
                if not each.trial.done:
                    assert task
                    if entry and entry.alive:
                        # A job that is being wound up may have been cancelled before this command began.
                        each.ours |= entry.state != "COMPLETING"
                        if entry.state == "RUNNING":
                            progress_of(each.trial.title)(*self._report(task).step)
                        else:
                            pending.append((each.trial, entry))
                        continue
                    if not (failure := self._failure(each, task, entry)):
                        continue
                waiting.remove(each)
                yield each.trial, failure
            for trial, entry in pending[:1]:
                progress_of(trial.title)(f"first of {len(pending)} waiting in SLURM ({entry.reason})", 0, 1)
            if waiting:
                time.sleep(pause)
                pause = min(1.1 * pause, LONGEST_PAUSE)

    def _send(self, trials: Sequence[SubmittedTrial], device: str) -> None:
        name = slug(f"{self._options.get('job_name', 'zoo')}-{uuid.uuid4().hex[:8]}")
        plugins = tuple(plugin.resolve() for plugin in self._suite.plugins)
        variables = {"ZOO_HOME": str(zoo_home()), "ZOO_SHARED": os.environ.get("ZOO_SHARED", "")}
        requests = []
        for index, each in enumerate(trials):
            task = ArrayTask(name, index)
            requests.append(self._request_file(task))
            write_json(requests[-1], NodeRequest(each.trial, device, plugins, variables, Path.cwd()))
            write_json(each.task_file, task)
            each.ours, each.ended_at = True, None
        job_id = cluster.submit(
            requests, self._folder / name, self._options, self._suite.slurm_setup, self._suite.slurm_limit
        )
        logging.getLogger(__name__).warning(
            f"Sent {len(trials)} trial(s) to SLURM as job {job_id}. You may close this command and repeat it "
            f"later; `scancel {job_id}` stops them."
        )

    def _failure(self, sent: SubmittedTrial, task: ArrayTask, entry: Entry | None) -> Failure | None:
        """Why a job left the queue with no result, or `None` while its files may still be on their way."""
        if failure := self._report(task).failure:
            return failure
        sent.ended_at = sent.ended_at or time.monotonic()
        state = entry.state if entry else ""
        if state == "COMPLETED" and time.monotonic() - sent.ended_at < FILE_DELAY:
            return None
        log = cluster.job_log(self._folder / task.array, task.index)
        reason = "its SLURM job " + (
            REASONS.get(state, f"ended as {state}, with no result")
            if state
            else "was cancelled or lost; the same command sends it again"
        )
        if not log and state in ("FAILED", "COMPLETED"):
            reason += "; can the nodes reach ZOO_HOME and the run folder?"
        return logged(sent.trial, Failure(reason), log.read_text("utf-8", "replace") if log else "")

    def _request_file(self, task: ArrayTask) -> Path:
        return self._folder / task.array / f"{task.index}.json"

    def _report(self, task: ArrayTask) -> Report:
        return read_report(report_file(self._request_file(task)))

    def _read_queue(self, attempts: int) -> dict[ArrayTask, Entry]:
        clusters = str(self._options.get("clusters", ""))
        for _ in range(attempts - 1):
            try:
                return cluster.read_queue(clusters)
            except cluster.QueueUnreadableError:
                time.sleep(LONGEST_PAUSE)
        return cluster.read_queue(clusters)


def _identity(trial: Trial) -> str:
    return digest(
        str(trial.folder.resolve()), [each.truth.name for each in trial.externals], str(trial.swaps)
    )


def _needs_sending(sent: SubmittedTrial, queue: Mapping[ArrayTask, Entry]) -> bool:
    task = sent.task()
    entry = queue.get(task) if task else None
    if sent.trial.done or (entry and entry.alive):
        return False
    return not (sent.ours and task) or bool(entry and entry.state in SENT_AGAIN)
