"""Recognising CT from its values, where a file does not say that they are Hounsfield units (HU).

CT has two peaks whose places physics fixes: air and lung below -600 HU, and soft tissue about 0 HU, with
little between or above them. A radiograph's values spread evenly instead.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from zoo.data.pixels.planes import Plane
from zoo.data.pixels.windows import Window

OFFSETS = (0, 1024, 2048, 8192, 32768)
"""What scanners and converters add to HU, so that no stored value is negative."""

_EDGES = (-np.inf, -1200, -600, -400, -200, 0, 200, 400, np.inf)
_SAMPLES_ACROSS = 64


def find_offset(planes: Iterable[Plane]) -> int | None:
    """What has been added to the HU in these planes; `None` if they do not look like CT."""
    values = np.concatenate([[], *map(_sample, planes)])
    values = values[np.isfinite(values)]
    if not values.size:
        return None
    shares = {offset: _shares(values - offset) for offset in OFFSETS}
    for offset, (below, air, haze, dense_haze, fat, muscle, contrast, bone) in shares.items():
        tissue = fat + muscle
        has_peaks = air > 0.08 and tissue > 0.1 and muscle > 0.03
        # Ground glass fills some of the gap between the peaks, but leaves the flanks of soft tissue's steep.
        is_steep = dense_haze + contrast < 0.22 * tissue and dense_haze < 0.3 * air
        if has_peaks and is_steep and haze + bone < 0.3 * tissue and below < 0.03:
            return offset
    # A scan that is cropped to the lungs, or masked, lacks a peak. Little else is as negative as air.
    below, air, haze, *_, bone = shares[0]
    return 0 if air > 0 and air + haze > 0.02 and below + bone < 0.25 else None


def in_window(plane: Plane, window: Window, offset: int = 0) -> Plane:
    low, high = window.span
    span = (low + offset, high + offset)
    return replace(plane, span=span, curve=plane.as_ct, inverted=False, finish=None, windowed=True)


def _sample(plane: Plane) -> np.ndarray:
    assert plane.as_ct
    down, across = (max(1, side // _SAMPLES_ACROSS) for side in plane.values.shape)
    return plane.as_ct(plane.values[::down, ::across].ravel()).astype(np.float64)


def _shares(units: np.ndarray) -> np.ndarray:
    """Of the bands between `_EDGES`, less the padding that fills the corners with one impossible value."""
    is_padding = (units == units.min()) & (units < _EDGES[1])
    counts = np.histogram(units[~is_padding], _EDGES)[0]
    return counts / max(1, counts.sum())
