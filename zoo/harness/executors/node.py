"""A trial as a SLURM job: what happens on the compute node."""

import faulthandler
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.harness.executors.process import output_to, record_failure
from zoo.harness.job import Failure, Job
from zoo.harness.services import find_machine
from zoo.harness.stored import read_json, write_json
from zoo.harness.trial import run_job
from zoo.registry.discovery import discover

SECONDS_BETWEEN_REPORTS = 2
FRUITLESS_RESTARTS = 2
"""Past this many restarts, a job that is out of time asks for another only if it finished an epoch."""


@dataclass(frozen=True)
class Order:
    """All that a node needs. Its environment and working folder may differ from the command's."""

    job: Job
    device: str
    plugins: tuple[Path, ...]
    home: Path
    working_folder: Path


@dataclass(frozen=True)
class Report:
    """The node's latest word."""

    step: tuple[str, int, int] = ("starting", 0, 1)
    failure: Failure | None = None


def report_file(order_file: Path) -> Path:
    return order_file.with_suffix(".report")


def run_order(order_file: Path) -> None:
    order = read_json(order_file, Order)
    os.environ["ZOO_HOME"] = str(order.home)
    os.chdir(order.working_folder)
    faulthandler.enable()
    _handle_signals(order.job)
    reported = -float("inf")

    def progress(label: str, done: int, total: int) -> None:
        nonlocal reported
        if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS:
            reported = time.monotonic()
            with suppress(OSError):
                write_json(report_file(order_file), Report((str(label), int(done), int(total))))

    try:
        registry = discover(order.plugins)
        device = find_machine(order.device, registry).devices[0]
    except InputError as error:
        failure: Failure | None = record_failure(
            order.job, Failure("its node could not start it", str(error))
        )
    else:
        failure = run_job(order.job, registry, device, progress, output_to)
    if failure:
        write_json(report_file(order_file), Report(failure=failure))


def _handle_signals(job: Job) -> None:
    """In place of submitit's handlers, which outlast `scancel` and raise inside the trial.

    Nothing has to be saved: each epoch's checkpoint is already whole on disk.
    """
    at_start = _checkpoint_times(job)

    def out_of_time(*_: object) -> None:
        restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
        if restarts < FRUITLESS_RESTARTS or _checkpoint_times(job) != at_start:
            # SLURM then ends this process. The bare id of an array's last task would mean the whole array.
            array, task = (os.environ.get(f"SLURM_ARRAY_{name}_ID") for name in ("JOB", "TASK"))
            own_id = f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"]
            subprocess.run(["scontrol", "requeue", own_id], check=False)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGCONT, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, out_of_time)


def _checkpoint_times(job: Job) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for file in job.draft.glob("checkpoints/**/[!.]*")}
