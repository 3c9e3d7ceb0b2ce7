"""What happens inside a process that runs trials, whether it is a local worker or a SLURM job."""

import faulthandler
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from zoo.contract.progress import Progress
from zoo.harness.run_trial import run_trial
from zoo.harness.stored import DamagedFileError, read_json, write_json
from zoo.harness.trial import Failure, Trial
from zoo.registry.discovery import Registry, discover

# glibc gives each large tensor back to the system, and then pays a page fault for every 4 kB of the next.
KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Transparent huge pages, where the system allows them.
}
SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class Report:
    """How far a trial has come, or why it failed, in a file that the command watches."""

    step: tuple[str, int, int] = ("starting", 0, 1)
    failure: Failure | None = None


def read_report(file: Path) -> Report:
    with suppress(OSError, DamagedFileError):  # Not written yet, or replaced under us on NFS.
        return read_json(file, Report)
    return Report()


def reporting_to(file: Path, seconds_between: float) -> Progress:
    reported = -float("inf")

    def progress(label: str, done: int, total: int) -> None:
        nonlocal reported
        if time.monotonic() - reported > seconds_between:
            reported = time.monotonic()
            with suppress(OSError):
                write_json(file, Report((str(label), int(done), int(total))))

    return progress


@contextmanager
def output_to(log: Path) -> Iterator[None]:
    """Also at the level of descriptors, so that C libraries and a crash's last words land in the log."""
    original = os.dup(2)
    # Python's streams are replaced too: on Windows they write to the console, whatever the descriptor is.
    with log.open("a", 1, "utf-8", "backslashreplace") as file, redirect_stdout(file), redirect_stderr(file):
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 1)
            os.dup2(original, 2)
            os.close(original)


def start_worker(command: int) -> None:
    """`command` is the process that this worker must not outlive."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches workers too, but the command ends them.
    os.environ.pop("PYTHONSAFEPATH", None)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)  # Standard output is for the command's results.
    faulthandler.enable(sys.stderr)
    threading.Thread(target=_end_with, args=(psutil.Process(command),), daemon=True).start()


def import_torch() -> None:
    """The collector would walk torch's million objects again and again, during the import and ever after."""
    gc.disable()
    import zoo.training.backbone_method  # noqa: F401

    gc.freeze()
    gc.enable()


def with_registry(plugins: Sequence[Path], function: Callable[..., Any], *arguments: Any) -> Any:
    return function(_registry(tuple(plugins)), *arguments)


def work_on(registry: Registry, trial: Trial, device: str, report: Path) -> tuple[Failure | None, int]:
    """Also returns how many bytes the worker holds afterwards."""
    with chdir(Path.cwd()):  # A plugin may change it, and the next trial's paths may be relative.
        failure = run_trial(trial, registry, device, reporting_to(report, SECONDS_BETWEEN_LOOKS), output_to)
    gc.collect()  # This unmaps the trial's pixels, which would count as held.
    memory = psutil.Process().memory_info()
    return failure, memory.rss - getattr(memory, "shared", 0)


@cache
def _registry(plugins: tuple[Path, ...]) -> Registry:
    return discover(plugins)


def _end_with(command: psutil.Process) -> None:
    with suppress(psutil.Error):
        while command.is_running() and command.status() != psutil.STATUS_ZOMBIE:
            time.sleep(SECONDS_BETWEEN_LOOKS)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(0)
