"""Talking to SLURM: `sbatch` through submitit, and `squeue`. Not `sacct`, which many clusters lack."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.contract.spec import Setting
from zoo.harness.executors.node import run_request
from zoo.harness.executors.worker import KEEP_FREED_MEMORY

TIME_WARNING = "B:USR2@30"
OUR_OPTIONS = ("array", "error", "output", "signal", "wrap")
ENDED_STATES = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
    "TIMEOUT",
)  # fmt: skip


@dataclass(frozen=True)
class ArrayTask:
    """Finds a trial in the queue. Unlike a job id, it is known before `sbatch` and is never reused."""

    array: str
    index: int


@dataclass(frozen=True)
class Entry:
    id: str
    state: str
    reason: str = ""

    @property
    def alive(self) -> bool:
        return self.state not in ENDED_STATES


class QueueUnreadableError(InputError):
    pass


def check_cluster() -> None:
    if not find_spec("submitit"):
        raise InputError("--on slurm needs submitit. Install it with: pip install submitit")
    if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
        raise InputError(
            f"--on slurm needs SLURM's commands, and there is no {missing[0]} here. "
            "Run this on the cluster's login node, or leave out --on slurm."
        )


def sbatch_options(given: Mapping[str, Setting]) -> dict[str, Setting]:
    """Named as submitit names them. `true`, or no value, is a bare flag; `false` leaves the flag out."""
    options: dict[str, Setting] = {}
    for key, value in given.items():
        name = key.lstrip("-").replace("-", "_")
        if not f"{key}{value}".isprintable():
            raise InputError(f"--slurm {key!r} must be one line. Shell lines go in --slurm-setup.")
        if name in OUR_OPTIONS:
            raise InputError(
                f"--slurm cannot set '{name}': chestzoo sets it. --slurm-limit N limits the jobs at once."
            )
        if (word := str(value).lower()) != "false":
            options[name] = word in ("", "true") or value
    return options if "no_requeue" in options else {"requeue": True, **options}


def submit(
    requests: Sequence[Path], folder: Path, options: Mapping[str, Setting], setup: Sequence[str], limit: int
) -> str:
    """Send one array that is named after `folder`, where its pickles and logs go. Returns its job id."""
    import submitit

    # Without srun, and with `exec`, the job is one process: it gets all its CPUs, and the signals.
    executor = submitit.SlurmExecutor(folder, python=f"exec {shlex.quote(sys.executable)} -P")
    defaults = {**KEEP_FREED_MEMORY, "OMP_NUM_THREADS": "$SLURM_CPUS_ON_NODE"}
    executor.update_parameters(
        use_srun=False,
        time=None,  # The partition's own, not submitit's five minutes.
        wckey=None,
        stderr_to_stdout=True,
        array_parallelism=limit,
        setup=[*setup, *(f"export {name}=${{{name}:-{value}}}" for name, value in defaults.items())],
        additional_parameters={**options, "job_name": folder.name, "signal": TIME_WARNING},
    )
    try:
        return executor.map_array(run_request, requests)[0].job_id.partition("_")[0]
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"SLURM refused the jobs. Check the --slurm options.\n{error}") from error


def read_queue(clusters: str = "") -> dict[ArrayTask, Entry]:
    """This user's jobs. SLURM keeps those that have ended for a few minutes."""
    command = ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r|%j"]
    command += [f"--clusters={clusters}"] if clusters else []
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, errors="replace", env=unfiltered)
    if answer.returncode:
        raise QueueUnreadableError(
            f"squeue failed: {answer.stderr.strip()}\nJobs that were sent go on; the same command finds them."
        )
    queue: dict[ArrayTask, Entry] = {}
    for line in (line for line in answer.stdout.splitlines() if "|" in line):  # Others name a cluster.
        job_id, state, reason, name = line.split("|", 3)
        index = job_id.partition("_")[2] or "0"  # submitit sends a lone trial as a plain job.
        if index.isdigit():
            task, entry = ArrayTask(name, int(index)), Entry(job_id, state, reason)
            if entry.alive or task not in queue:  # Tasks cancelled while pending may have no index.
                queue[task] = entry
    return queue


def job_log(folder: Path, index: int) -> Path | None:
    """submitit names it `JOB_INDEX_0_log.out`, or `JOB_0_log.out` for a lone trial."""
    logs = folder.glob("*_0_log.out")
    return next((log for log in logs if re.fullmatch(rf"\d+(_{index})?_0_log.out", log.name)), None)
