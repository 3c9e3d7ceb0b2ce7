"""What a process that runs trials needs, whether it is a local worker or a cluster job."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from zoo.harness.job import FAILURE_FILE, Failure, Job
from zoo.harness.stored import write_json

# glibc gives each large tensor back to the system, and then pays a page fault for every 4 kB of the next.
KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Transparent huge pages, where the system allows them.
}


@contextmanager
def output_to(log: Path) -> Iterator[None]:
    """At the level of descriptors, so that C libraries and a crash's last words land in the log too."""
    original = os.dup(2)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os.dup2(original, 1)
        os.dup2(original, 2)
        os.close(original)


def record_failure(job: Job, failure: Failure, more: str = "") -> Failure:
    """Complete the log of a trial that ended before it could do so itself."""
    with suppress(OSError):  # The disk may be full.
        job.log.parent.mkdir(parents=True, exist_ok=True)
        with job.log.open("a", encoding="utf-8") as log:
            log.write(f"{more}\nThe trial failed: {failure.detail or failure.reason}\n")
        write_json(job.log.with_name(FAILURE_FILE), failure)
    return failure


def kill_descendants(pid: int) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
