"""One image or slice as it was stored, with the rule that turns it into grey levels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from zoo.data.pixels.geometry import Place, Turn

Curve = Callable[[np.ndarray], np.ndarray]
Span = tuple[float, float]

RADIOGRAPHS = frozenset({"CR", "DX", "DR", "RG", "XR", "MG"})
"""DICOM's modalities."""

_BLOCK_PIXELS = 1 << 16


class Exam(NamedTuple):
    """What a DICOM header says was imaged. Each is empty where the file does not say."""

    modality: str = ""
    body_part: str = ""
    view: str = ""


@dataclass(frozen=True)
class Plane:
    values: np.ndarray
    """(height, width), at the depth that the file has."""
    container: str
    mode: str
    span: Span | None = None
    """What is black and what is white, after `curve`. `None`: the file does not say, so use the range."""
    curve: Curve | None = None
    inverted: bool = False
    padding: Span | None = None
    """Stored values that lie outside the picture. They are black, and no part of the range."""
    place: Place = field(default_factory=Place)
    windowed: bool = False
    """Whether `span` is the user's CT window."""
    as_ct: Curve | None = None
    """Set if this may be CT, though the file does not settle it: to Hounsfield units, but for an offset."""
    finish: Curve | None = None
    """A last table, from grey levels in 0..1 to others."""
    turn: Turn = Turn.NONE
    """How `values` were turned from the way they are stored."""
    unoriented: bool = False
    """Whether a volume does not say which way it lies."""
    exam: Exam = field(default_factory=Exam)

    def value_range(self) -> Span:
        """The least and the greatest value after `curve`; (inf, -inf) if no pixel counts."""
        values = self.values
        if self.padding or values.dtype.kind == "f":
            values = values[self._counts(values)]
        if not values.size:
            return np.inf, -np.inf
        low, high = values.min(), values.max()
        # A curve may be a table of any shape, so it is tried on every level between the two.
        levels = np.arange(int(low), int(high) + 1) if self._has_few_levels else np.array([low, high])
        shown = self.curve(levels) if self.curve else levels
        return float(shown.min()), float(shown.max())

    def to_float(self) -> np.ndarray:
        """float32 in 0..1."""
        if self._has_few_levels:
            return self._look_up(self._shade(self._levels()))
        return self._shade(self.values)

    def to_bytes(self) -> np.ndarray:
        """`to_float`, rounded to uint8."""
        is_plain = self.span == (0, 255) and not (self.curve or self.inverted or self.padding or self.finish)
        if is_plain and self.values.dtype == np.uint8:
            return np.ascontiguousarray(self.values)
        if self._has_few_levels:
            return self._look_up(_rounded(self._shade(self._levels())))
        return _rounded(self._shade(self.values))

    @property
    def _has_few_levels(self) -> bool:
        """If so, each level is shaded once, into a table, instead of each pixel."""
        return self.values.dtype.kind in "iu" and self.values.dtype.itemsize <= 2

    def _levels(self) -> np.ndarray:
        """Every value of the stored type, in the order of its bit patterns."""
        size = self.values.dtype.itemsize
        return np.arange(256**size, dtype=f"u{size}").view(self.values.dtype)

    def _look_up(self, table: np.ndarray) -> np.ndarray:
        patterns = self.values.view(f"u{self.values.dtype.itemsize}")
        shaded = np.empty(patterns.shape, table.dtype)
        # `take` widens its indices to 64 bits; in blocks, they never leave the processor's cache.
        rows = max(1, _BLOCK_PIXELS // patterns.shape[1])
        for top in range(0, len(patterns), rows):
            table.take(patterns[top : top + rows], out=shaded[top : top + rows], mode="wrap")
        return shaded

    def _counts(self, values: np.ndarray) -> np.ndarray:
        counts = np.isfinite(values)
        if self.padding:
            counts &= (values < self.padding[0]) | (values > self.padding[1])
        return counts

    def _shade(self, values: np.ndarray) -> np.ndarray:
        low, high = self.span or self.value_range()
        if high <= low:
            return np.zeros(values.shape, np.float32)
        shown = (self.curve(values) if self.curve else values).astype(np.float64)
        grey = ((high - shown if self.inverted else shown - low) / (high - low)).clip(0, 1)
        if self.finish:
            grey = self.finish(np.nan_to_num(grey))
        return np.where(self._counts(values), grey, 0).astype(np.float32)


def as_stored(values: np.ndarray) -> np.ndarray:
    return values


def shared_range(planes: Iterable[Plane]) -> Span:
    lows, highs = zip(*(plane.value_range() for plane in planes), strict=True)
    return min(lows), max(highs)


def _rounded(grey: np.ndarray) -> np.ndarray:
    return np.rint(grey * 255).astype(np.uint8, order="C")
