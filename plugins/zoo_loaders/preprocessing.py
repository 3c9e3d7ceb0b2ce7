"""From a sample's own pixels to a model's input, and from a map of that input back to the whole image."""

import numpy as np
from PIL import Image

from zoo_loaders.sidecar import Stated

type Span = tuple[float, float]
type View = tuple[Span, Span]
"""Where a model's input starts and ends, down and across, in an image that spans 0..1."""

_MAP_SIDE = 56


def prepare(grey: np.ndarray, stated: Stated) -> np.ndarray:
    """As torchvision's Resize, CenterCrop, ToTensor and Normalize on a PIL image, but without torch."""
    height, width = _resized_shape(grey.shape[0], grey.shape[1], stated)
    resized = Image.fromarray(grey).resize((width, height), Image.Resampling[stated.interpolation.upper()])
    top, left = (round((side - stated.size) / 2) for side in (height, width))
    pixels = np.asarray(resized, np.float32)[top : top + stated.size, left : left + stated.size] / 255
    mean, std = (np.array(each, np.float32)[:, None, None] for each in (stated.mean, stated.std))
    return (pixels - mean) / std


def stated_view(height: int, width: int, stated: Stated) -> View:
    return centre_square(stated.size, *_resized_shape(height, width, stated))


def centre_square(side: int, height: int, width: int) -> View:
    down, across = side / height / 2, side / width / 2
    return (0.5 - down, 0.5 + down), (0.5 - across, 0.5 + across)


def on_whole_image(heatmap: np.ndarray, view: View) -> np.ndarray:
    """The map is zero on what the model was not shown."""
    cells = len(heatmap)
    side = cells * max(1, _MAP_SIDE // cells)  # A multiple, so that a map of the whole image is unchanged.
    centres = (np.arange(side) + 0.5) / side
    rows, columns = (np.floor((centres - start) / (end - start) * cells).astype(int) for start, end in view)
    return np.pad(heatmap, 1)[np.ix_(rows.clip(-1, cells) + 1, columns.clip(-1, cells) + 1)]


def _resized_shape(height: int, width: int, stated: Stated) -> tuple[int, int]:
    if isinstance(stated.resize, list):
        return stated.resize[0], stated.resize[1]
    shorter = min(height, width)
    return stated.resize * height // shorter, stated.resize * width // shorter
