"""The lung finder for radiographs: a small U-Net, run in NumPy so that an audit needs no torch.

`benchmark/train_lung_finder.py` holds the same network in torch, and trains it.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

WEIGHTS = Path(__file__).with_name("finder.safetensors")
INPUT_SIZE, OUTPUT_SIZE = 128, 64
PATCH = 4
"""Each patch of this side becomes the channels of one position, so no layer runs at the input's size."""
WIDTHS = (32, 48, 64, 64)
"""The channels at 32, 16, 8 and 4 px."""


def standardised(images: np.ndarray) -> np.ndarray:
    """Each of (images, height, width), in 0..1, with a mean of 0 and a standard deviation near 1."""
    centred = images - images.mean(axis=(1, 2), keepdims=True)
    return centred / (centred.std(axis=(1, 2), keepdims=True) + 0.01)


def lung_logits(images: np.ndarray, weights: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
    """(images, OUTPUT_SIZE, OUTPUT_SIZE), above 0 in the lungs, from uint8 squares of `INPUT_SIZE`."""
    layers = weights or _shipped_weights()

    def convolve(maps: np.ndarray, name: str) -> np.ndarray:
        count, side, _, channels = maps.shape
        padded = np.zeros((count, side + 2, side + 2, channels), np.float32)
        padded[:, 1:-1, 1:-1] = maps
        windows = sliding_window_view(padded, (3, 3), axis=(1, 2)).transpose(0, 1, 2, 4, 5, 3)
        kernel = layers[f"{name}.weight"]  # (3, 3, channels in, channels out)
        # One product for each image, so that its rounding cannot depend on the rest of the batch.
        outputs = windows.reshape(count, side**2, -1) @ kernel.reshape(9 * channels, -1)
        return outputs.reshape(count, side, side, -1) + layers[f"{name}.bias"]

    def layer(maps: np.ndarray, name: str) -> np.ndarray:
        return np.maximum(convolve(maps, name), 0)

    count, side = len(images), INPUT_SIZE // PATCH
    maps = standardised(images / np.float32(255)).reshape(count, side, PATCH, side, PATCH)
    maps = maps.transpose(0, 1, 3, 2, 4).reshape(count, side, side, PATCH**2)
    skips = []
    for level in range(len(WIDTHS)):
        if level:
            skips.append(maps)
            maps = np.maximum.reduce([maps[:, y::2, x::2] for y in (0, 1) for x in (0, 1)])
        maps = layer(layer(maps, f"down.{level}.0"), f"down.{level}.1")
    for level in reversed(range(len(skips))):
        doubled = layer(maps, f"narrow.{level}").repeat(2, axis=1).repeat(2, axis=2)
        maps = layer(doubled + skips[level], f"up.{level}")
    logits = convolve(maps, "head").reshape(count, side, side, 2, 2)
    return logits.transpose(0, 1, 3, 2, 4).reshape(count, OUTPUT_SIZE, OUTPUT_SIZE)


@cache
def _shipped_weights() -> Mapping[str, np.ndarray]:
    return {name: values.astype(np.float32) for name, values in load_file(WEIGHTS).items()}
