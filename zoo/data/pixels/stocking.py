"""Decoding, on every core, whatever the shelves lack."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from zoo.contract.progress import Progress
from zoo.data.pixels.limits import Unreadable
from zoo.data.pixels.shelf import Shelf
from zoo.data.pixels.squares import Squares

Files = Sequence[Path]
Decode = Callable[[Files, Sequence[int]], Squares]

_HELD_SLICES = 64
"""A thread shelves what it holds at this many slices, which bounds memory and what a crash loses."""
_SECONDS_BETWEEN_REPORTS = 0.2


def usable_cores() -> int:
    """The cores that this process may run on, which a cluster job or `taskset` narrows."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stamp_files(jobs: Sequence[Files], salt: str) -> np.ndarray:
    """For each job, a hash that changes whenever one of its files does."""
    stamps = (xxhash.xxh3_64_intdigest(ascii((salt, *map(_identity, files))).encode()) for files in jobs)
    return np.fromiter(stamps, np.uint64, len(jobs))


def _identity(path: Path) -> tuple[object, ...]:
    try:
        found = path.stat()
    except OSError:
        return (str(path),)  # decoding reports it
    # The time of change notices a copy or an unpacked archive that restores the time of modification.
    return str(path.absolute()), found.st_size, found.st_mtime_ns, found.st_ctime_ns


def stock(
    shelves: Sequence[Shelf],
    jobs: Sequence[Files],
    stamps: np.ndarray,
    decode: Decode,
    label: str,
    progress: Progress,
) -> dict[int, list[Unreadable]]:
    """Shelve every job that is missing. Returns the faults of those that failed, by their stamps."""
    lacking = np.array([shelf.find(stamps)["stamp"] == 0 for shelf in shelves])
    firsts = np.sort(np.unique(stamps, return_index=True)[1])
    todo = firsts[lacking[:, firsts].any(axis=0)].tolist()
    faults: dict[int, list[Unreadable]] = {}
    if not todo:
        return faults

    waiting, finished = deque(todo), deque[int]()

    def work() -> None:
        held: dict[int, Squares] = {}
        for job in _drain(waiting):
            sizes = [shelf.size for shelf, lacks in zip(shelves, lacking[:, job], strict=True) if lacks]
            try:
                held[int(stamps[job])] = decode(jobs[job], sizes)
            except Unreadable as fault:
                faults[int(stamps[job])] = _all_faults(jobs[job], fault, decode)
            finished.append(job)
            if sum(squares.slices for squares in held.values()) >= _HELD_SLICES:
                _shelve(held, shelves)
        _shelve(held, shelves)

    # Threads, because every decoder used releases the GIL, and a user's script needs no main guard for them.
    threads = min(usable_cores(), len(todo))
    with ThreadPoolExecutor(threads) as pool:
        try:
            running = {pool.submit(work) for _ in range(threads)}
            while running:
                progress(label, min(len(finished), len(todo) - 1), len(todo))
                ended, running = wait(running, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
        finally:
            waiting.clear()  # after Ctrl-C or an error, each thread shelves what it holds and stops
    progress(label, len(todo), len(todo))
    return faults


def _drain(waiting: deque[int]) -> Iterator[int]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _shelve(held: dict[int, Squares], shelves: Sequence[Shelf]) -> None:
    for shelf in shelves:
        if new := {stamp: squares for stamp, squares in held.items() if shelf.size in squares.pixels}:
            shelf.append(new)
    held.clear()


def _all_faults(files: Files, first: Unreadable, decode: Decode) -> list[Unreadable]:
    """Try a scan's later slices too, so that one message lists all that need mending."""
    faults = [first]
    for path in files[files.index(first.path) + 1 :] if first.path in files else ():
        try:
            decode([path], [1])
        except Unreadable as fault:
            faults.append(fault)
    # Fresh copies, since a traceback keeps its frames' pixels alive.
    return [Unreadable(fault.path, fault.reason, fault.detail) for fault in faults]
