"""Where slices lie in the patient. DICOM's axes run to the patient's left (x), back (y) and head (z)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property

import numpy as np

_SAME_PLACE_MM = 0.01
_PARALLEL = np.cos(np.radians(2))


class Turn(IntFlag):
    """What brings a radiograph upright, in the order in which it is done."""

    NONE = 0
    TRANSPOSE = 1
    FLIP_ROWS = 2
    FLIP_COLUMNS = 4

    @classmethod
    def for_orientation(cls, across: str, down: str) -> Turn:
        """From where in the patient a row and a column run to: L, R, A, P, H or F.

        Upright has the feet at the bottom and, from the front, the patient's left on the right.
        """
        turn = cls.NONE
        if across in ("H", "F"):
            turn, across, down = cls.TRANSPOSE, down, across
        if down not in ("H", "F") or across not in ("L", "R", "A", "P"):
            return cls.NONE
        return turn | (cls.FLIP_ROWS if down == "H" else 0) | (cls.FLIP_COLUMNS if across == "R" else 0)

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Of (..., height, width)."""
        pixels = pixels.mT if Turn.TRANSPOSE in self else pixels
        return pixels[..., :: -1 if Turn.FLIP_ROWS in self else 1, :: -1 if Turn.FLIP_COLUMNS in self else 1]

    def box(self, xmin: float, ymin: float, xmax: float, ymax: float) -> tuple[float, float, float, float]:
        """In the unit square."""
        if Turn.TRANSPOSE in self:
            xmin, ymin, xmax, ymax = ymin, xmin, ymax, xmax
        if Turn.FLIP_ROWS in self:
            ymin, ymax = 1 - ymax, 1 - ymin
        if Turn.FLIP_COLUMNS in self:
            xmin, xmax = 1 - xmax, 1 - xmin
        return xmin, ymin, xmax, ymax


@dataclass(frozen=True)
class Place:
    """Of one slice. Either part is empty where the file does not give it."""

    orientation: tuple[float, ...] = ()
    """The direction along a row, then down a column."""
    position: tuple[float, ...] = ()
    acquisition: str = ""

    @cached_property
    def normal(self) -> np.ndarray:
        """Signed so that its largest part is positive: for an axial slice, towards the head."""
        if not self.orientation:
            return np.array([0.0, 0.0, 1.0])
        normal = np.cross(self.orientation[:3], self.orientation[3:])
        return normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])

    @property
    def is_axial(self) -> bool:
        return bool(self.normal.argmax() == 2)

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        """An axial slice as seen from the feet with the patient on their back, however they lay."""
        if not self.orientation or not self.is_axial:
            return pixels
        across, down = self.orientation[:2], self.orientation[3:5]
        if abs(across[1]) > abs(across[0]):
            pixels, across, down = pixels.T, down, across
        return pixels[:: 1 if down[1] > 0 else -1, :: 1 if across[0] > 0 else -1]


def parallel_sets(places: Sequence[Place]) -> list[list[int]]:
    """The indices of slices that share an orientation. Comparing angles, not rounding, forgives jitter."""
    sets: list[list[int]] = []
    for index, place in enumerate(places):
        for members in sets:
            first = places[members[0]]
            if bool(first.position) == bool(place.position) and first.normal @ place.normal > _PARALLEL:
                members.append(index)
                break
        else:
            sets.append([index])
    return sets


def stack_order(places: Sequence[Place]) -> list[int] | None:
    """The indices of parallel slices from feet to head, less repeats; `None` if positions do not tell."""
    if not all(place.position for place in places):
        return None
    heights = np.array([place.position for place in places]) @ places[0].normal
    if np.ptp(heights) < _SAME_PLACE_MM:
        return None
    acquisitions = defaultdict(list)
    for index, place in enumerate(places):
        acquisitions[place.acquisition].append(index)
    # Acquisitions may follow one another down the body, or cover it twice. Two must never interleave.
    kept: list[int] = []
    covered = np.zeros(len(places), bool)
    for members in sorted(acquisitions.values(), key=len, reverse=True):
        kept += [index for index in members if not covered[index]]
        low, high = heights[members].min(), heights[members].max()
        covered |= (heights > low - _SAME_PLACE_MM) & (heights < high + _SAME_PLACE_MM)
    order: list[int] = []
    for index in sorted(kept, key=lambda index: heights[index]):
        if not order or heights[index] - heights[order[-1]] >= _SAME_PLACE_MM:
            order.append(index)
    return order


def frame_order(places: Sequence[Place]) -> list[int]:
    """Which frames of one file make its scan, in order."""
    members = max(parallel_sets(places), key=lambda found: preference(places[found[0]], len(found)))
    order = stack_order([places[index] for index in members])
    return members if order is None else [members[index] for index in order]


def preference(place: Place, slices: int) -> tuple[bool, int]:
    """Greatest for the stack to use: the largest axial one, or else the largest."""
    return place.is_axial and slices > 1, slices
