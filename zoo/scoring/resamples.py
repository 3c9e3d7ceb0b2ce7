"""The bootstrap over patients, as weights: nothing is copied or sorted again for a resample.

Every result ends in an axis of draws: the observed value first, in float64, and then one for each resample.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

RESAMPLES = 1000
_BLOCK = 125
"""Resamples worked on at once, which bounds the memory of a ranking metric."""


@dataclass(frozen=True)
class Resamples:
    patient: np.ndarray
    """(samples,) each sample's patient, numbered from 0 without gaps."""
    counts: np.ndarray
    """(blocks, patients, resamples in a block) float32: how often each patient was drawn."""

    @classmethod
    def draw(cls, groups: np.ndarray, count: int = RESAMPLES, seed: int = 0) -> Self:
        """`count` is rounded up to a multiple of 125. With 0 there are only observed values."""
        names, patient = np.unique(groups, return_inverse=True)
        random, patients = np.random.default_rng(seed), len(names)
        counts = np.empty((-(-count // _BLOCK), patients, _BLOCK), np.float32)
        for block in counts:
            cells = random.integers(patients, size=block.shape) * _BLOCK + np.arange(_BLOCK)
            block[:] = np.bincount(cells.ravel(), minlength=block.size).reshape(block.shape)
        return cls(patient, counts)

    def take(self, indices: np.ndarray) -> Self:
        """The same resamples, seen from some of the samples."""
        kept, patient = np.unique(self.patient[indices], return_inverse=True)
        return type(self)(patient, self.counts.take(kept, axis=1))

    @property
    def draws(self) -> int:
        return 1 + len(self.counts) * _BLOCK

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums over the samples: (samples, ...) to (..., draws)."""
        columns = values.reshape(len(values), int(np.prod(values.shape[1:])))
        sums = np.empty((columns.shape[1], self.draws))
        sums[:, 0] = columns.sum(axis=0, dtype=np.float64)
        if len(self.counts):
            sums[:, 1:] = np.hstack(self._by_patient(columns).T @ self.counts)
        return sums.reshape(*values.shape[1:], self.draws)

    def patients(self, flags: np.ndarray) -> np.ndarray:
        """How many patients have a flagged sample: (samples, ...) to (...)."""
        return np.count_nonzero(self._by_patient(flags), axis=0)

    def histograms(self, samples: np.ndarray, bins: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """The weight in each bin when item i belongs to `samples[i]`: blocks of (size, some draws)."""
        yield np.bincount(bins, minlength=size)[:, None].astype(np.float64)
        if len(self.counts):
            from scipy.sparse import csr_array

            items = (np.ones(len(bins), np.float32), (bins, self.patient[samples]))
            members = csr_array(items, shape=(size, self.counts.shape[1]))
            yield from (members @ block for block in self.counts)

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.patient, kind="stable")
        return order, np.searchsorted(self.patient[order], np.arange(self.counts.shape[1]))

    def _by_patient(self, values: np.ndarray) -> np.ndarray:
        order, starts = self._runs
        ordered = values[order].astype(np.float32)
        return ordered if len(starts) == len(order) else np.add.reduceat(ordered, starts, axis=0)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN, which means undefined, where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
