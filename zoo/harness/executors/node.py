"""A trial as a SLURM job: what happens on the compute node."""

import faulthandler
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.harness.executors.worker import Report, output_to, reporting_to
from zoo.harness.machine import find_machine
from zoo.harness.run_trial import run_trial
from zoo.harness.stored import read_json, write_json
from zoo.harness.trial import Failure, Trial, logged
from zoo.registry.discovery import discover

SECONDS_BETWEEN_REPORTS = 2
FRUITLESS_RESTARTS = 2
"""Past this many restarts, a job that is out of time asks for another only if it finished an epoch."""


@dataclass(frozen=True)
class NodeRequest:
    """All that a node needs. Its environment and working folder may differ from the command's."""

    trial: Trial
    device: str
    plugins: tuple[Path, ...]
    variables: dict[str, str]
    working_folder: Path


def report_file(request_file: Path) -> Path:
    return request_file.with_suffix(".report")


def run_request(request_file: Path) -> None:
    request, report = read_json(request_file, NodeRequest), report_file(request_file)
    os.environ.update(request.variables)
    os.chdir(request.working_folder)
    faulthandler.enable()
    _handle_signals(request.trial)
    try:
        registry, device = discover(request.plugins), find_machine(request.device).devices[0]
    except InputError as error:
        failure: Failure | None = logged(request.trial, Failure("its node could not start it", str(error)))
    else:
        progress = reporting_to(report, SECONDS_BETWEEN_REPORTS)
        failure = run_trial(request.trial, registry, device, progress, output_to)
    if failure:
        write_json(report, Report(failure=failure))


def _handle_signals(trial: Trial) -> None:
    """In place of submitit's handlers, which outlast `scancel` and raise inside the trial.

    Nothing has to be saved: each epoch's checkpoint is already whole on disk.
    """
    at_start = _checkpoint_times(trial)

    def out_of_time(*_: object) -> None:
        restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
        if restarts < FRUITLESS_RESTARTS or _checkpoint_times(trial) != at_start:
            # SLURM then ends this process. The bare id of an array's last task would mean the whole array.
            array, task = (os.environ.get(f"SLURM_ARRAY_{name}_ID") for name in ("JOB", "TASK"))
            own_id = f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"]
            subprocess.run(["scontrol", "requeue", own_id], check=False)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGCONT, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, out_of_time)


def _checkpoint_times(trial: Trial) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for file in trial.draft.glob("checkpoints/**/[!.]*")}
