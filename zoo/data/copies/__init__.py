"""Exact and near copies, within one data set or between two. Results are cached by the pixels' hashes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Sample
from zoo.data.cache import AUDIT_SIZE, VERSION, CachedPixels
from zoo.data.copies.names import originals_by_name
from zoo.data.copies.search import near_copies
from zoo.data.grouping import equal_pairs, join
from zoo.storage.checked_folder import build_checked
from zoo.storage.files import private_cache
from zoo.storage.names import digest

SMALLEST_SIDE = 28
"""Smaller images lack the detail that tells patients apart, so only their exact copies count."""

_Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Copies:
    """Pairs of samples that show the same image: enough of them to join each group, not every pair."""

    first: np.ndarray
    second: np.ndarray
    likeness: np.ndarray
    """The correlation of their finest detail; 1 for equal pixels, and 0 where only their names tell."""
    blank: np.ndarray
    """The samples of one flat grey. They are copies of nothing, or they would join unrelated patients."""

    def __len__(self) -> int:
        return len(self.first)


def find_copies(prepared: CachedPixels, progress: Progress = silent) -> Copies:
    def search() -> Copies:
        inputs = prepared.inputs(AUDIT_SIZE)
        blank = _blank(inputs)
        chosen = _searchable(prepared, blank)
        # In the order of their hashes, so that the order of the files cannot change what is found.
        chosen = chosen[np.unique(inputs.keys[chosen], return_index=True)[1]]
        one, other, likeness = _near_within(inputs.take(chosen), progress)
        near = np.minimum(chosen[one], chosen[other]), np.maximum(chosen[one], chosen[other]), likeness
        return _gather([_exact(inputs.keys, blank), near], blank)

    return _cached(search, prepared.keys)


def with_named_copies(copies: Copies, samples: Sequence[Sample]) -> Copies:
    """Add the copies that the pixels do not show, but the files' names do."""
    originals = originals_by_name(samples)
    first, second = equal_pairs(originals, originals != "")
    images = join(len(samples), copies.first, copies.second)
    new = images[first] != images[second]
    return Copies(
        np.concatenate([copies.first, first[new]]),
        np.concatenate([copies.second, second[new]]),
        np.pad(copies.likeness, (0, new.sum())),
        copies.blank,
    )


def find_copies_between(ours: CachedPixels, theirs: CachedPixels, progress: Progress = silent) -> Copies:
    """`first` indexes our samples; `second` and `blank` index theirs."""

    def search() -> Copies:
        left, right = ours.inputs(AUDIT_SIZE), theirs.inputs(AUDIT_SIZE)
        left_blank, right_blank = _blank(left), _blank(right)
        keys = np.concatenate([left.keys, right.keys])
        first, second, likeness = _exact(keys, np.concatenate([left_blank, right_blank]))
        across = (first < len(left)) & (second >= len(left))
        found = [(first[across], second[across] - len(left), likeness[across])]

        lefts, rights = _searchable(ours, left_blank), _searchable(theirs, right_blank)
        other, one, likeness = _near_between(right.take(rights), left.take(lefts), progress)
        found.append((lefts[one], rights[other], likeness))
        if (right.lengths > 1).any():  # Any of their slices may be one of our images.
            one, other, likeness = _near_between(left.take(lefts), right.take(rights), progress)
            found.append((lefts[one], rights[other], likeness))
        return _gather(found, right_blank)

    return _cached(search, ours.keys, theirs.keys)


def _near_within(inputs: Inputs, progress: Progress) -> _Pairs:
    """An image is compared with those before it; a scan's middle slice with every slice of the others."""
    count = len(inputs)
    if (inputs.lengths == 1).all():
        return near_copies(
            inputs, inputs, np.column_stack([np.arange(count), np.full(count, count)]), progress
        )
    ends = inputs.lengths.cumsum()
    return _near_between(inputs, inputs, progress, np.column_stack([ends - inputs.lengths, ends]))


def _near_between(
    queries: Inputs, references: Inputs, progress: Progress, barred: np.ndarray | None = None
) -> _Pairs:
    lengths = references.lengths
    owners = np.repeat(np.arange(len(references)), lengths)
    slices = references.slices(owners, np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners])
    if barred is None:
        barred = np.zeros((len(queries), 2), int)
    query, matched, likeness = near_copies(queries, slices, barred, progress)
    return query, owners[matched], likeness


def _exact(keys: np.ndarray, blank: np.ndarray) -> _Pairs:
    first, second = equal_pairs(keys, ~blank)
    return first, second, np.ones(len(first), np.float32)


def _blank(inputs: Inputs) -> np.ndarray:
    return np.array([np.ptp(np.asarray(inputs.scan(index))) <= 1 for index in range(len(inputs))], bool)


def _searchable(prepared: CachedPixels, blank: np.ndarray) -> np.ndarray:
    sides = np.minimum(
        prepared.file_properties["width"].astype(int), prepared.file_properties["height"].astype(int)
    )
    return np.flatnonzero(~blank & (sides >= SMALLEST_SIDE))


def _gather(found: list[_Pairs], blank: np.ndarray) -> Copies:
    """Each pair once, with its best likeness."""
    first, second, likeness = (np.concatenate(part) for part in zip(*found, strict=True))
    order = np.argsort(-likeness, kind="stable")
    once = order[np.unique(np.column_stack([first, second])[order], axis=0, return_index=True)[1]]
    return Copies(first[once], second[once], likeness[once], np.flatnonzero(blank))


def _cached(search: Callable[[], Copies], *keys: np.ndarray) -> Copies:
    """Named by content and by this package's source, so that other sizes and paths share the result."""
    source = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    folder = build_checked(
        private_cache("copies") / digest(VERSION, *keys, *source),
        lambda draft: np.savez(draft / "copies.npz", **vars(search())),
    )
    with np.load(folder / "copies.npz") as stored:
        return Copies(*(stored[field.name] for field in fields(Copies)))
