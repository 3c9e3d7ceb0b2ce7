"""Run trials as a SLURM job array. The jobs need no command to watch them, and a new command adopts them."""

import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from filelock import FileLock

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress
from zoo.harness.executors import cluster
from zoo.harness.executors.cluster import Entry, Ticket
from zoo.harness.executors.inline import Answer, Argument, Executor, SpareWork
from zoo.harness.executors.node import Order, Report, report_file
from zoo.harness.executors.process import record_failure
from zoo.harness.job import Failure, Job
from zoo.harness.services import Machine, find_machine
from zoo.harness.stored import read_json, write_json
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.storage.files import zoo_home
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
class Watched:
    job: Job
    ticket_file: Path
    ours: bool = False
    """Whether this command sent it or saw it queued. An earlier command's dead job is no failure of ours."""
    ended_at: float | None = None

    def ticket(self) -> Ticket | None:
        return read_json(self.ticket_file, Ticket) if self.ticket_file.exists() else None


class SlurmExecutor(Executor):
    def __init__(self, registry: Registry, suite: Suite) -> None:
        super().__init__(registry)
        cluster.check_cluster()
        self._suite, self._options = suite, cluster.sbatch_options(suite.slurm)
        self._folder = zoo_home() / "slurm"

    def ask(
        self,
        service: Callable[[Argument, Registry], Answer],
        argument: Argument,
        meanwhile: SpareWork | None = None,
    ) -> Answer:
        """Planning and downloads happen here, where there is a network. Each node finds its own device."""
        if service is not find_machine:
            return super().ask(service, argument)
        device = str(argument)
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise InputError(f"There is no device '{device}' on a cluster. Choose from: auto, cpu, cuda.")
        has_gpu = device.startswith("cuda") or (device == "auto" and "gpu" in str(self._options))
        return cast(Answer, Machine((device,), GPU_RATE if has_gpu else CPU_RATE))

    def run(
        self, jobs: Sequence[Job], devices: Sequence[str], progress: Callable[[Job], Progress]
    ) -> Iterator[tuple[Job, Failure | None]]:
        tickets = self._folder / "tickets"
        tickets.mkdir(parents=True, exist_ok=True)
        watched = [Watched(job, tickets / f"{_identity(job)}.json") for job in jobs]
        for start in range(0, len(watched), LARGEST_ARRAY):
            yield from self._watch(watched[start : start + LARGEST_ARRAY], devices[0], progress)

    def _watch(
        self, waiting: list[Watched], device: str, progress: Callable[[Job], Progress]
    ) -> Iterator[tuple[Job, Failure | None]]:
        pause = SHORTEST_PAUSE
        while waiting:
            with FileLock(self._folder / "lock"):  # Or two commands could both find a trial unsent.
                queue = _read_queue(FAILED_LOOKS if any(each.ours for each in waiting) else 1)
                unsent = [each for each in waiting if _needs_sending(each, queue)]
                if unsent:
                    self._send(unsent, device)
            pending = []
            for each in [] if unsent else list(waiting):
                ticket = each.ticket()
                entry = queue.get(ticket) if ticket else None
                failure = None
                if not each.job.done:
                    assert ticket
                    if entry and entry.alive:
                        # A job that is being wound up may have been cancelled before this command began.
                        each.ours |= entry.state != "COMPLETING"
                        if entry.state == "RUNNING":
                            progress(each.job)(*self._report(ticket).step)
                        else:
                            pending.append((each.job, entry))
                        continue
                    if not (failure := self._failure(each, ticket, entry)):
                        continue
                waiting.remove(each)
                yield each.job, failure
            for job, entry in pending[:1]:
                progress(job)(f"first of {len(pending)} waiting in SLURM ({entry.reason})", 0, 1)
            if waiting:
                time.sleep(pause)
                pause = min(1.1 * pause, LONGEST_PAUSE)

    def _send(self, trials: Sequence[Watched], device: str) -> None:
        name = slug(f"{self._options.get('job_name', 'zoo')}-{uuid.uuid4().hex[:8]}")
        plugins = tuple(plugin.resolve() for plugin in self._suite.plugins)
        orders = []
        for index, each in enumerate(trials):
            ticket = Ticket(name, index)
            orders.append(self._order_file(ticket))
            write_json(orders[-1], Order(each.job, device, plugins, zoo_home(), Path.cwd()))
            write_json(each.ticket_file, ticket)
            each.ours, each.ended_at = True, None
        job_id = cluster.submit(
            orders, self._folder / name, self._options, self._suite.slurm_setup, self._suite.slurm_limit
        )
        logging.getLogger(__name__).warning(
            f"Sent {len(trials)} trial(s) to SLURM as job {job_id}. You may close this command and repeat it "
            f"later; `scancel {job_id}` stops them."
        )

    def _failure(self, trial: Watched, ticket: Ticket, entry: Entry | None) -> Failure | None:
        """Why a job left the queue with no result, or `None` while its files may still be on their way."""
        if failure := self._report(ticket).failure:
            return failure
        trial.ended_at = trial.ended_at or time.monotonic()
        state = entry.state if entry else ""
        if state == "COMPLETED" and time.monotonic() - trial.ended_at < FILE_DELAY:
            return None
        log = cluster.job_log(self._folder / ticket.array, ticket.index)
        reason = "its SLURM job " + (
            REASONS.get(state, f"ended as {state}, with no result")
            if state
            else "was cancelled or lost; the same command sends it again"
        )
        if not log and state in ("FAILED", "COMPLETED"):
            reason += "; can the nodes reach ZOO_HOME and the run folder?"
        return record_failure(trial.job, Failure(reason), log.read_text("utf-8", "replace") if log else "")

    def _order_file(self, ticket: Ticket) -> Path:
        return self._folder / ticket.array / f"{ticket.index}.json"

    def _report(self, ticket: Ticket) -> Report:
        try:
            return read_json(report_file(self._order_file(ticket)), Report)
        except OSError:  # Not written yet, or replaced under us on NFS.
            return Report()


def _identity(job: Job) -> str:
    return digest(str(job.folder.resolve()), [each.truth.name for each in job.externals])


def _needs_sending(trial: Watched, queue: Mapping[Ticket, Entry]) -> bool:
    ticket = trial.ticket()
    entry = queue.get(ticket) if ticket else None
    if trial.job.done or (entry and entry.alive):
        return False
    return not (trial.ours and ticket) or bool(entry and entry.state in SENT_AGAIN)


def _read_queue(attempts: int) -> dict[Ticket, Entry]:
    for _ in range(attempts - 1):
        try:
            return cluster.read_queue()
        except cluster.QueueUnreadableError:
            time.sleep(LONGEST_PAUSE)
    return cluster.read_queue()
