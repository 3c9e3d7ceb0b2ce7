"""An append-only file of square images of one size, with an index of whose they are.

Nothing is ever rewritten, so readers need no lock. Each entry has a checksum of itself and its pixels; one
that fails it counts as missing, and the entry that is appended next takes its place.
"""

import os
import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import xxhash
from filelock import FileLock

from zoo.data.pixels.resized import DETAILS, ResizedImage

ENTRY = np.dtype(
    [("checksum", "<u8"), ("fingerprint", "<u8"), ("start", "<i8"), ("slices", "<i8"), *DETAILS.items()]
)
"""`fingerprint` stands for a sample's files as they were when decoded; `start` is its first row."""


class PixelStore:
    def __init__(self, folder: Path, size: int) -> None:
        self.size = size
        self._pixels = folder / f"{size}.u8"
        self._index = folder / f"{size}.index"
        self._process_lock = folder / f"{size}.lock"
        self._thread_lock = threading.Lock()  # waiting on the file's lock alone would poll

    def rows(self) -> np.ndarray:
        """All images and slices, (rows, size, size), mapped read-only."""
        shape = (self._row_count(), self.size, self.size)
        return np.memmap(self._pixels, np.uint8, "r", shape=shape) if shape[0] else np.zeros(shape, np.uint8)

    def find(self, fingerprints: np.ndarray) -> np.ndarray:
        """Each fingerprint's latest entry, or zeros where there is none. Nothing is checked."""
        count = _length(self._index) // ENTRY.itemsize
        stored = np.fromfile(self._index, ENTRY, count) if count else np.zeros(0, ENTRY)
        entries = np.append(stored, np.zeros(1, ENTRY))[::-1]
        known, latest = np.unique(entries["fingerprint"], return_index=True)
        places = np.searchsorted(known, fingerprints).clip(max=len(known) - 1)
        return entries[np.where(known[places] == fingerprints, latest[places], 0)]

    def holds(self, fingerprints: np.ndarray) -> np.ndarray:
        """Which are stored and undamaged. It reads their pixels."""
        entries, row_bytes = self.find(fingerprints), self.size**2
        starts, slices, rows = entries["start"], entries["slices"], self._row_count()
        inside = (entries["fingerprint"] > 0) & (starts >= 0) & (slices >= 0) & (slices <= rows - starts)
        intact = np.zeros(len(entries), bool)
        if self._pixels.exists():
            with self._pixels.open("rb") as file:
                for index in np.flatnonzero(inside)[starts[inside].argsort()].tolist():
                    file.seek(int(starts[index]) * row_bytes)
                    pixels = file.read(int(slices[index]) * row_bytes)
                    intact[index] = _checksum(entries[index], pixels) == entries["checksum"][index]
        return intact

    def append(self, by_fingerprint: Mapping[int, ResizedImage]) -> None:
        self._index.parent.mkdir(parents=True, exist_ok=True)
        entries = np.zeros(len(by_fingerprint), ENTRY)
        with self._thread_lock, FileLock(self._process_lock):
            self._pixels.touch()
            self._index.touch()
            # A writer that died may have left part of a row or of an entry, which is overwritten.
            row = self._row_count()
            with self._pixels.open("r+b") as file:
                file.seek(row * self.size**2)
                for index, (fingerprint, new) in enumerate(by_fingerprint.items()):
                    pixels = new.pixels[self.size].tobytes()
                    file.write(pixels)
                    entries[index] = (0, fingerprint, row, new.slices, *new.details())
                    entries["checksum"][index] = _checksum(entries[index], pixels)
                    row += new.slices
                file.flush()
                os.fsync(file.fileno())
            with self._index.open("r+b") as file:
                file.seek(_length(self._index) // ENTRY.itemsize * ENTRY.itemsize)
                file.write(entries.tobytes())

    def _row_count(self) -> int:
        return _length(self._pixels) // self.size**2


def _checksum(entry: np.void, pixels: bytes) -> int:
    hashed = xxhash.xxh3_64(entry.tobytes()[ENTRY["checksum"].itemsize :])
    hashed.update(pixels)
    return hashed.intdigest()


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
