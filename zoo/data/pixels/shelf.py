"""An append-only file of squares of one size, with an index of whose they are.

Pixels reach the disk before the entries that point to them, and nothing that an entry points to is ever
rewritten. So readers need no lock, and a writer that dies leaves at most a tail that the next overwrites.
"""

import os
import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo.data.pixels.squares import Squares

ENTRY = np.dtype(
    [
        ("stamp", "<u8"),
        ("start", "<i8"),
        ("slices", "<i8"),
        ("key", "<u8"),
        ("source_key", "<u8"),
        ("width", "<i4"),
        ("height", "<i4"),
        ("container", "S8"),
        ("mode", "S16"),
        ("modality", "S16"),
        ("body_part", "S16"),
        ("view", "S8"),
    ]
)
"""`stamp` stands for a sample's files as they were when decoded."""


class Shelf:
    def __init__(self, folder: Path, size: int) -> None:
        self.size = size
        self._pixels = folder / f"{size}.u8"
        self._index = folder / f"{size}.index"
        self._processes_turn = folder / f"{size}.lock"
        self._threads_turn = threading.Lock()  # waiting on the file's lock alone would poll

    def rows(self) -> np.ndarray:
        """All squares, (rows, size, size), mapped read-only."""
        shape = (self._row_count(), self.size, self.size)
        return np.memmap(self._pixels, np.uint8, "r", shape=shape) if shape[0] else np.zeros(shape, np.uint8)

    def find(self, stamps: np.ndarray) -> np.ndarray:
        """Each stamp's entry, or zeros where there is none."""
        count, _ = self._extent()
        stored = np.fromfile(self._index, ENTRY, count) if count else np.zeros(0, ENTRY)
        entries = np.append(stored, np.zeros(1, ENTRY))
        known, first = np.unique(entries["stamp"], return_index=True)
        places = np.searchsorted(known, stamps).clip(max=len(known) - 1)
        return entries[np.where(known[places] == stamps, first[places], -1)]

    def append(self, by_stamp: Mapping[int, Squares]) -> None:
        self._index.parent.mkdir(parents=True, exist_ok=True)
        with self._threads_turn, FileLock(self._processes_turn):
            count, row = self._extent()
            if not count:
                self._index.write_bytes(b"")
                self._pixels.touch()
            entries = []
            with self._pixels.open("r+b") as file:
                file.seek(row * self.size**2)
                for stamp, new in by_stamp.items():
                    pixels = new.pixels[self.size]
                    file.write(pixels.tobytes())
                    texts = (text.encode("ascii", "replace") for text in (new.container, new.mode, *new.exam))
                    entries.append(
                        (stamp, row, len(pixels), new.key, new.source_key, new.width, new.height, *texts)
                    )
                    row += len(pixels)
                file.flush()
                os.fsync(file.fileno())
            with self._index.open("r+b") as file:
                file.seek(count * ENTRY.itemsize)
                file.write(np.array(entries, ENTRY).tobytes())

    def _row_count(self) -> int:
        return _length(self._pixels) // self.size**2

    def _extent(self) -> tuple[int, int]:
        """How many whole entries there are, and how many rows they point to."""
        count = _length(self._index) // ENTRY.itemsize
        if not count:
            return 0, 0
        (last,) = np.fromfile(self._index, ENTRY, 1, offset=(count - 1) * ENTRY.itemsize)
        rows = int(last["start"] + last["slices"])
        # A clean-up may have deleted the pixels, and a power cut may have left zeros: start afresh.
        return (count, rows) if last["stamp"] and rows <= self._row_count() else (0, 0)


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
