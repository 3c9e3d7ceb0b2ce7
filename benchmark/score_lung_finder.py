"""Dice and time of `zoo.find_lungs` on one part of COVID-QU-Ex, as it is and as careless exports leave it.

python benchmark/score_lung_finder.py COVID-QU-EX/Val
"""

import sys
import time
from pathlib import Path

import numpy as np

from zoo.data.lungs import are_plausible, find_lungs
from zoo.data.pixels import read_image


def padded(images: np.ndarray, before: int, after: int, grey: float = 0) -> np.ndarray:
    return np.pad(images, ((0, 0), (before, after), (before, after)), constant_values=grey)


def main(folder: Path) -> None:
    files = sorted(folder.glob("*/images/*.png"))
    images = np.stack([read_image(file) for file in files])
    masks = np.stack([read_image(file.parent.with_name("lung masks") / file.name) > 0.5 for file in files])
    for name, (shown, truth) in {
        "as they are": (images, masks),
        "inverted": (1 - images, masks),
        "padded with white": (padded(images, 50, 50, 1), padded(masks, 50, 50)),
        "in a corner of black": (padded(images, 0, 100), padded(masks, 0, 100)),
    }.items():
        start = time.process_time()
        found = find_lungs(shown)
        milliseconds = 1000 * (time.process_time() - start) / len(files)
        dice = 2 * (found & truth).sum((1, 2)) / (found.sum((1, 2)) + truth.sum((1, 2)))
        print(
            f"{name}: Dice {dice.mean():.4f}, 5th percentile {np.percentile(dice, 5):.3f}, "
            f"{are_plausible(found).mean():.1%} plausible, {milliseconds:.1f} ms of CPU an image"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
