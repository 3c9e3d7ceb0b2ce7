"""Groups of samples, and dealing them into stratified parts."""

import re

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_LARGE_GROUP = 0.1
"""The share of one part above which a group is dealt early, so that small ones can even the parts out."""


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


def scramble(keys: np.ndarray, salt: str) -> np.ndarray:
    """A random rank for each uint64 key that depends on nothing else but the salt (SplitMix64's mixer)."""
    mixed = keys + np.uint64(int(salt, 16))
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> 31)


def group_ranks(groups: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """One rank for each group, from its members' ranks in any order."""
    sums = np.zeros(groups.max(initial=-1) + 1, np.uint64)
    np.add.at(sums, groups, ranks)
    return sums


def deal(labels: np.ndarray, groups: np.ndarray, ranks: np.ndarray, parts: int) -> np.ndarray:
    """Give each sample one of `parts` parts, keeping groups whole and each class evenly spread.

    Groups with the rarest classes go first, each to the part that has least of its classes. Part 0 is the
    one that is held out: it gets some of every class that can spare a group, and never the bulk of one.
    """
    if not len(groups):
        return np.zeros(0, int)
    groups = np.unique(groups, return_inverse=True)[1]
    present = labels == 1
    strata = np.column_stack([present, ~present.any(axis=1)])
    counts = np.column_stack([np.bincount(groups, column) for column in strata.T if column.any()])
    totals, holders = counts.sum(axis=0), (counts > 0).sum(axis=0)
    shares = counts / totals
    rarest = np.where(counts > 0, totals, np.inf).argmin(axis=1)
    share = shares[np.arange(len(shares)), rarest]
    bulky = (holders[rarest] == 1) | (share > np.maximum(2 / parts, 1 / holders[rarest]) + 1e-9)
    order = np.lexsort((group_ranks(groups, ranks), share * parts < _LARGE_GROUP, rarest, totals[rarest]))

    # The last column holds each part's size, scaled down so far that it only breaks ties.
    shares = np.column_stack([shares, np.bincount(groups) * 1e-3 / len(groups) ** 1.5])
    loads = np.zeros((parts, shares.shape[1]))
    dealt = np.empty(len(shares), int)
    for group in order.tolist():
        if bulky[group]:
            part = 1 + (loads[1:] @ shares[group]).argmin()
        else:
            part = (loads @ shares[group]).argmin() if loads[0, rarest[group]] else 0
        loads[part] += shares[group]
        dealt[group] = part
    return dealt[groups]
