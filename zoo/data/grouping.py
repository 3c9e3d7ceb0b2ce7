"""Groups of samples, and their assignment to stratified folds."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_BULK = 0.34
"""A group with more than this share of its class would be most of its test data, so it queues last."""


def join(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the groups that these links make of `count` items, in the order of their first members."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(int)


def plain_ids(ids: np.ndarray) -> np.ndarray:
    """Ids without what a spreadsheet or a typist changes: case, spaces, and the zeros that lead a number."""
    distinct, inverse = np.unique(ids, return_inverse=True)
    plain = [_LEADING_ZEROS.sub("", "".join(text.split()).casefold()) for text in distinct.tolist()]
    return np.array(plain, str)[inverse]


def equal_pairs(values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Link each repeated value to its first occurrence, looking only where `among` is true."""
    indices = np.flatnonzero(among)
    _, firsts, inverse = np.unique(values[indices], return_index=True, return_inverse=True)
    origins = indices[firsts[inverse]]
    return origins[origins != indices], indices[origins != indices]


def seeded_ranks(keys: np.ndarray, salt: str) -> np.ndarray:
    """A random rank for each uint64 key that depends on nothing else but the salt (SplitMix64's mixer)."""
    mixed = keys + np.uint64(int(salt, 16))
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> 31)


def group_keys(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """For each sample, its group's key: the least of its members', which most changes of members keep."""
    groups = np.unique(groups, return_inverse=True)[1]
    least = np.full(groups.max(initial=-1) + 1, np.iinfo(np.uint64).max)
    np.minimum.at(least, groups, keys)
    # Blank images, and copies that were not grouped, give several groups one key.
    order = np.argsort(least, kind="stable")
    least[order] += places_among_equals(least[order]).astype(np.uint64)
    return least[groups]


@dataclass(frozen=True)
class Queues:
    """The groups of each class in a random order. A split cuts each queue into stretches.

    So a group that comes or goes moves at most one other across each cut. Groups are counted and not
    samples, or a large one would move many.
    """

    strata: np.ndarray
    """The class of each entry, in ascending order. An entry is a group."""
    entries: np.ndarray
    """The entry of each sample."""

    @classmethod
    def of(cls, labels: np.ndarray, groups: np.ndarray, ranks: np.ndarray) -> Self:
        """`ranks` are uint64, and equal within a group."""
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        present, ranks = labels == 1, ranks[firsts]
        counts = np.column_stack([np.bincount(groups, has) for has in (*present.T, ~present.any(axis=1))])
        # A group queues with its rarest class. Each sees the sizes blurred by up to a factor of four, in its
        # own way: otherwise many would change queues at once when one class overtakes another.
        blur = seeded_ranks(ranks[:, None] + np.arange(counts.shape[1], dtype=np.uint64), "0") / 2.0**63
        strata = np.where(counts > 0, np.count_nonzero(counts, axis=0) * 2**blur, np.inf).argmin(axis=1)
        bulky = counts[np.arange(len(counts)), strata] > _BULK * counts.sum(axis=0)[strata]
        order = np.lexsort((ranks, bulky, strata))
        return cls(strata[order], order.argsort()[groups])

    def assign_folds(self, folds: int) -> np.ndarray:
        """Each sample's fold. Fold 0 gets some of every class that can spare a group."""
        places, lengths = places_among_equals(self.strata), np.bincount(self.strata)[self.strata]
        short = lengths < folds
        assigned = np.where(short, 0, (2 * places + 1) * folds // (2 * lengths))
        # Queues that are too short for every fold fill the later folds in turn.
        later = short & ((places > 0) | (lengths == 1))
        assigned[later] = 1 + np.arange(later.sum()) % (folds - 1)
        return assigned[self.entries]

    def following(self, fold: np.ndarray, parts: int) -> np.ndarray:
        """Which samples are in the stretch after those of `fold`, with one in `parts` of the other groups."""
        places, lengths = places_among_equals(self.strata), np.bincount(self.strata)
        taken, ends = np.unique(self.entries[fold]), np.zeros_like(lengths)
        np.maximum.at(ends, self.strata[taken], places[taken] + 1)
        left = (lengths - np.bincount(self.strata[taken], minlength=len(lengths)))[self.strata]
        after = (places - ends[self.strata]) % lengths[self.strata]
        return (((2 * after + 1) * parts < 2 * left) | ((after == 0) & (left > 1)))[self.entries]


def places_among_equals(values: np.ndarray) -> np.ndarray:
    """For each of these sorted values, how many equal ones come before it."""
    return np.arange(len(values)) - values.searchsorted(values)
