"""What a method is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from zoo.contract.regions import RegionSet

UNKNOWN = -1
"""A label that adds no loss and enters no score."""


@dataclass(frozen=True)
class Task:
    classes: tuple[str, ...]
    multilabel: bool = False
    lesion_classes: tuple[str, ...] = ()
    """The classes that heat maps are about: those with marked regions, or else all but the healthy."""

    @property
    def lesion_columns(self) -> list[int]:
        return [self.classes.index(name) for name in self.lesion_classes]


@dataclass(frozen=True)
class Inputs:
    """Square grey uint8 pixels of some samples, with nothing that would name their class."""

    _store: np.ndarray
    """(rows, size, size), usually a memory map that many inputs share."""
    _starts: np.ndarray
    lengths: np.ndarray
    """(samples,) slices in each; 1 for an image, and 0 in `extra` for one that is absent."""
    keys: np.ndarray
    """(samples,) uint64 hashes of the content, to seed per-sample randomness with."""
    metadata: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The columns that the method's spec asks for, as text; empty where unknown."""
    extra: Mapping[str, Inputs] = field(default_factory=dict)
    """The further images that the spec asks for, such as a lateral view; black where a sample has none."""
    _decode: Callable[[int], np.ndarray] | None = None
    _decode_rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def size(self) -> int:
        return self._store.shape[-1]

    def images(self, indices: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A copy of these samples as (samples, size, size). A scan gives its middle slice."""
        lengths = self.lengths[indices]
        images = np.asarray(self._store[self._starts[indices] + lengths // 2])
        return images if lengths.all() else images * (lengths > 0)[..., None, None]

    def scan(self, index: int) -> np.ndarray:
        """One sample's slices, (slices, size, size), read-only."""
        return self._store[self._starts[index] : self._starts[index] + self.lengths[index]]

    def original(self, index: int) -> np.ndarray:
        """One sample's upright grey uint8 image at full size, where that is at hand; else its square."""
        if self._decode is None or self._decode_rows is None or self._decode_rows[index] < 0:
            return self.images(np.array([index]))[0]
        return self._decode(int(self._decode_rows[index]))

    def with_originals(self, decode: Callable[[int], np.ndarray]) -> Self:
        """`decode(i)` gives the original of what is now sample `i`. It is not asked about a scan."""
        return replace(
            self, _decode=decode, _decode_rows=np.where(self.lengths == 1, np.arange(len(self)), -1)
        )

    def take(self, indices: np.ndarray) -> Self:
        return replace(
            self,
            _decode_rows=None if self._decode_rows is None else self._decode_rows[indices],
            _starts=self._starts[indices],
            lengths=self.lengths[indices],
            keys=self.keys[indices],
            metadata={name: column[indices] for name, column in self.metadata.items()},
            extra={name: images.take(indices) for name, images in self.extra.items()},
        )

    def with_extra(self, name: str, others: Inputs, rows: np.ndarray) -> Self:
        """Give sample `i` the image `others[rows[i]]` under `name`, or none where `rows[i]` is -1."""
        found = (others if len(others) else self).take(rows.clip(min=0))
        lengths, keys = (np.where(rows < 0, 0, each) for each in (found.lengths, found.keys))
        return replace(self, extra={**self.extra, name: Inputs(found._store, found._starts, lengths, keys)})

    def slices(self, indices: np.ndarray, positions: np.ndarray) -> Self:
        """Slice `positions[i]` of sample `indices[i]`, each as an image of its own.

        A further image that has slices too, as a scan's lung masks have, gives the same one.
        """
        owners = self.take(indices)
        positions = np.where(owners.lengths > 1, positions, 0)
        return replace(
            owners,
            _starts=owners._starts + positions,
            lengths=owners.lengths.clip(max=1),
            keys=owners.keys + positions.astype(np.uint64),
            extra={name: images.slices(indices, positions) for name, images in self.extra.items()},
        )


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    labels: np.ndarray
    """(samples, classes) int8: 1, 0 or `UNKNOWN`. Single-label rows hold exactly one 1."""
    regions: RegionSet

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: np.ndarray) -> Examples:
        return Examples(self.inputs.take(indices), self.labels[indices], self.regions.take(indices))

    def slices(self, indices: np.ndarray, positions: np.ndarray) -> Examples:
        """As `Inputs.slices`; each slice has its scan's labels."""
        return replace(self.take(indices), inputs=self.inputs.slices(indices, positions))


@dataclass(frozen=True)
class Prediction:
    """Any part may be absent; the metrics that need it are then n/a."""

    scores: np.ndarray | None = None
    """(samples, classes): higher is more likely."""
    probabilities: bool = True
    """Whether the scores are probabilities."""
    decisions: np.ndarray | None = None
    """(samples, classes) bool. If absent, the harness decides from the scores."""
    heatmaps: np.ndarray | None = None
    """(samples, height, width) on any grid over the whole image: higher is more likely lesion."""
    heatmap_probabilities: bool = False
    """Whether the maps are probabilities. If not, their threshold comes from validation data."""

    def take(self, indices: np.ndarray) -> Self:
        scores, decisions, heatmaps = (
            None if part is None else part[indices] for part in (self.scores, self.decisions, self.heatmaps)
        )
        return replace(self, scores=scores, decisions=decisions, heatmaps=heatmaps)
