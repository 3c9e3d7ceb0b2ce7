"""One seed's heat maps as strips. They come from the stored predictions, and so need no pixels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xxhash

from zoo.contract.regions import resample
from zoo.harness.records import TrialResult
from zoo.report.explorer.strips import Strips, Style, write_strips

LARGEST_SIDE = 56
_CLEAR_RED_YELLOW = bytes(
    part for level in range(256) for part in (255, max(0, 2 * level - 255), 0, round(0.6 * level))
)
_STYLE = Style(64, _CLEAR_RED_YELLOW, margin=1)


def write_heat(private: Path, folds: Sequence[TrialResult]) -> Strips | None:
    """A square for each test sample, in order. All are on one scale, so a faint map stays faint."""
    parts = [maps for fold in folds if (maps := fold.test.prediction.heatmaps) is not None]
    if len(parts) < len(folds):
        return None
    side = min(LARGEST_SIDE, max(max(maps.shape[1:]) for maps in parts))
    low, high = min(maps.min(initial=0) for maps in parts), max(maps.max(initial=1) for maps in parts)
    order = np.argsort(np.concatenate([fold.test.indices for fold in folds]))
    places = [(maps, row) for maps in parts for row in range(len(maps))]
    content = xxhash.xxh3_64(order)
    for maps in parts:
        content.update(np.ascontiguousarray(maps))

    def tiles(numbers: np.ndarray) -> np.ndarray:
        chosen = (maps[row] for maps, row in map(places.__getitem__, order[numbers]))
        squares = np.array([each if each.shape == (side, side) else resample(each, side) for each in chosen])
        return np.rint((squares - low) / (high - low) * 255).astype(np.uint8)

    return write_strips(private, f"heat-{content.hexdigest()}", len(order), side, tiles, _STYLE)
