"""What the cases share: their options, timing a whole process, and tables that print as they grow."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from zoo.data.phantoms import write_phantoms
from zoo.registry.discovery import discover

PYTHON = (sys.executable,)
ZOO = (sys.executable, "-c", "from zoo.cli import main; main()")
SMALL_SIZE = 64


@dataclass(frozen=True)
class Options:
    """`None` leaves the choice to each case."""

    data: Path | None
    small: bool
    device: str
    sets: tuple[str, ...] | None
    networks: tuple[str, ...] | None
    peers: tuple[str, ...] | None
    seeds: int | None
    epochs: int | None
    samples: int | None
    workers: int | None
    compressed: bool

    @property
    def size(self) -> int:
        return SMALL_SIZE if self.small else 224


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    """The peak of all its processes together, without pages mapped from files. 0 if it was not watched."""


class ProcessFailedError(Exception):
    pass


def say(paragraph: str) -> None:
    print(f"\n{paragraph}", flush=True)


class Table:
    def __init__(self, *header: str, left: int = 1) -> None:
        print()
        self.row(*header)
        self.row(*["---"] * left, *["---:"] * (len(header) - left))

    def row(self, *cells: object) -> None:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def timed(
    command: Sequence[object], home: Path, folder: Path | None = None, watch_memory: bool = False
) -> Timing:
    """From the start of the process to its end. Nothing is downloaded on the clock."""
    environment = {**os.environ, "ZOO_HOME": str(home), "HF_HUB_OFFLINE": "1"}
    held, start = [0], time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, env=environment, cwd=folder
        )
        if watch_memory:
            threading.Thread(target=_watch_memory, args=(process, held), daemon=True).start()
        status, seconds = process.wait(), time.perf_counter() - start
        if status:
            log.seek(0)
            output = log.read().decode(errors="replace")[-3000:]
            raise ProcessFailedError(f"{' '.join(map(str, command))} ended with {status}:\n{output}")
    return Timing(seconds, max(held) / 1e9)


def _watch_memory(process: "subprocess.Popen[bytes]", held: list[int]) -> None:
    while process.returncode is None:
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            memories = [each.memory_info() for each in (root, *root.children(recursive=True))]
            held.append(sum(memory.rss - getattr(memory, "shared", 0) for memory in memories))
        time.sleep(0.1)


def backbone_of(network: str) -> str:
    return str(discover().find(network).spec.settings["backbone"])


def weights_of(network: str) -> Path:
    """The file in the user's own ZOO_HOME, downloaded if need be."""
    from zoo.training.backbones import backbone_weights
    from zoo.training.weights import fetch_weights

    return fetch_weights(backbone_weights(backbone_of(network)) or "")


@contextmanager
def cold_start(scratch: Path, networks: Sequence[str] = ()) -> Iterator[tuple[Path, Path]]:
    """A ZOO_HOME that holds only these networks' weights, and an empty folder to write in."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        home, out = Path(folder, "home"), Path(folder, "out")
        out.mkdir()
        for file in map(weights_of, networks):
            shutil.copytree(file.parent, home / "weights" / file.parent.name)
        yield home, out


def phantoms(scratch: Path, images: int, size: int = 128) -> Path:
    """The manifest of about this many images: a patient has three on average."""
    return write_phantoms(scratch / f"phantoms-{images}", patients=images // 3, size=size)
