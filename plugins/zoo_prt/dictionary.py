"""The dictionary classifier: sparsity-augmented collaborative representation (SA-CRC)."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import orthogonal_mp, orthogonal_mp_gram
from sklearn.preprocessing import normalize

QUERIES_AT_ONCE = 256
MOST_ATOMS_FOR_GRAM = 8000
"""Past this the atoms' pairwise products would take over half a gigabyte."""


@dataclass(frozen=True)
class Dictionary:
    features: np.ndarray
    """(atoms, dimension): one row for each training image."""
    labels: np.ndarray
    """(atoms, classes), one-hot."""
    sparsity: int
    """The most atoms that a sparse code may use."""

    def dense_codes(self, queries: np.ndarray, ridge: float) -> np.ndarray:
        """(D'D + lambda I)^-1 D'y, from one SVD that serves every lambda."""
        left, singular, right = self._factors
        return (queries @ right.T * (singular / (singular**2 + ridge))) @ left.T

    def sparse_codes(self, queries: np.ndarray) -> np.ndarray:
        """By orthogonal matching pursuit."""
        atoms, most = self._atoms, min(self.sparsity, *self.features.shape)
        with warnings.catch_warnings():
            # The pursuit warns when it stops short of `most` atoms, as when the query is one of them.
            # That is the right code: `most` is only a limit.
            warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended", ConvergenceWarning)
            if len(atoms) > MOST_ATOMS_FOR_GRAM:
                codes = orthogonal_mp(atoms.T, queries.T, n_nonzero_coefs=most)
            else:
                codes = orthogonal_mp_gram(self._gram, atoms @ queries.T, n_nonzero_coefs=most)
        return codes.reshape(len(atoms), len(queries)).T

    def probabilities(self, features: np.ndarray, ridges: list[float]) -> np.ndarray:
        """The paper's q, both codes summed by class, for each lambda: (ridges, queries, classes)."""
        sums = []
        for start in range(0, len(features), QUERIES_AT_ONCE):
            queries = normalize(features[start : start + QUERIES_AT_ONCE].astype(np.float64))
            sparse = self.sparse_codes(queries)
            sums.append(
                [normalize(self.dense_codes(queries, ridge) + sparse) @ self.labels for ridge in ridges]
            )
        return as_probabilities(np.concatenate(sums, axis=1))

    @cached_property
    def _atoms(self) -> np.ndarray:
        return normalize(self.features.astype(np.float64))

    @cached_property
    def _gram(self) -> np.ndarray:
        return self._atoms @ self._atoms.T

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.linalg.svd(self._atoms, full_matrices=False)


def as_probabilities(sums: np.ndarray) -> np.ndarray:
    """A signed sum can be negative, so clip before dividing. If none is positive, the highest wins."""
    positive = sums.clip(0)
    highest = np.arange(sums.shape[-1]) == sums.argmax(axis=-1, keepdims=True)
    positive = np.where(positive.any(axis=-1, keepdims=True), positive, highest)
    return positive / positive.sum(axis=-1, keepdims=True)
