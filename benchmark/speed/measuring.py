"""What the cases share: their options, cold starts, and tables that print as they grow."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from clocked import Clocked

from zoo.data.phantoms import write_phantoms
from zoo.harness.plan import resolve_one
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
    released: Path | None
    turn: float | None

    @property
    def size(self) -> int:
        return SMALL_SIZE if self.small else 224


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    """The peak of all its processes together, without pages mapped from files. 0 if it was not watched."""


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
    """From the start of the process to its end."""
    held = [0]
    with closing(Clocked(command, home, folder)) as process:
        while not process.advance(0.1 if watch_memory else None, pause=False):
            held.append(process.memory())
        return Timing(process.seconds(), max(held) / 1e9)


def backbone_of(network: str) -> str:
    return str(discover().find(network).spec.settings["backbone"])


def weights_of(network: str) -> Path | None:
    """The file in the user's own ZOO_HOME, downloaded if need be."""
    from zoo.training.weights import fetch_weights

    source = resolve_one(network, discover()).points[0].weights
    return fetch_weights(source) if source else None


@contextmanager
def cold_start(scratch: Path, networks: Sequence[str] = ()) -> Iterator[tuple[Path, Path]]:
    """A ZOO_HOME that holds only these networks' weights, and an empty folder to write in."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        home, out = Path(folder, "home"), Path(folder, "out")
        out.mkdir()
        for file in set(filter(None, map(weights_of, networks))):
            shutil.copytree(file.parent, home / "weights" / file.parent.name)
        yield home, out


def phantoms(scratch: Path, images: int, size: int = 128, seed: int = 0) -> Path:
    """The manifest of about this many images: a patient has three on average."""
    return write_phantoms(scratch / f"phantoms-{images}-{seed}", patients=images // 3, size=size, seed=seed)
