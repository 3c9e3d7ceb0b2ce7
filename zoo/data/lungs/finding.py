"""Lung masks from pixels alone: by the network for a radiograph, and by rule for a CT slice."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import expit

from zoo.contract.errors import InputError
from zoo.data.lungs.ct import ct_lungs, two_levels
from zoo.data.lungs.network import INPUT_SIZE, lung_logits
from zoo.data.lungs.plausibility import are_plausible

MAP_SIZE = INPUT_SIZE
"""A lung map is a uint8 square of this side: above 127 in the lungs, and graded at their edge."""

_FLAT = 3
"""The grey levels by which padding may vary."""
_USUAL_DOUBT = 0.045
"""Above this, as for about a third of radiographs, the network also looks at the mirror image."""


def find_lungs(pixels: np.ndarray, ct: bool | None = None) -> np.ndarray:
    """Which pixels are lung, in frontal chest radiographs or axial CT slices.

    `pixels` is one grey image (height, width) or several (images, height, width), as uint8 or as floats in
    0..1. The result is bool, of the same shape. `ct` says which they are; by default their look decides.
    """
    pixels = np.asarray(pixels)
    is_unit = pixels.dtype.kind == "f" and bool(((pixels > -0.01) & (pixels < 1.01)).all())
    if pixels.ndim not in (2, 3) or min(pixels.shape[-2:]) < 8 or not (is_unit or pixels.dtype == np.uint8):
        raise InputError(
            "find_lungs needs grey images of at least 8 px, (height, width) or (images, height, width), as "
            f"uint8 or as floats in 0..1. These are {pixels.dtype} {pixels.shape}."
        )
    images = pixels.reshape(-1, *pixels.shape[-2:])
    masks = np.empty(images.shape, bool)
    for index, image in enumerate(images):
        grey = np.rint(image.clip(0, 1) * 255).astype(np.uint8) if is_unit else image
        masks[index] = to_mask(lung_map(_resized(grey, MAP_SIZE, MAP_SIZE), ct), *image.shape)
    return masks.reshape(pixels.shape)


def lung_map(square: np.ndarray, ct: bool | None = None) -> np.ndarray:
    """Of one uint8 square of `MAP_SIZE`."""
    found = np.zeros_like(square)
    # Padding is whole rows and columns of one grey.
    rows, columns = (np.flatnonzero(np.ptp(square, axis) > _FLAT) for axis in (1, 0))
    if min(len(rows), len(columns)) >= MAP_SIZE // 8:
        film = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        whole = _resized(square[film], MAP_SIZE, MAP_SIZE)
        found[film] = _resized(_unpadded_map(whole, ct), *found[film].shape)
    return found


def to_mask(lung_map: np.ndarray, height: int, width: int) -> np.ndarray:
    return _resized(lung_map, height, width) > 127


def _unpadded_map(square: np.ndarray, ct: bool | None) -> np.ndarray:
    if ct:
        return ct_lungs(square) * np.uint8(255)
    (logits,) = lung_logits(square[None])
    probabilities = expit(logits) + 1e-9
    doubt = float((probabilities * (1 - probabilities)).sum() / probabilities.sum())
    if ct is None and (by_rule := _if_ct(square, doubt)) is not None:
        return by_rule * np.uint8(255)
    if doubt > _USUAL_DOUBT:
        logits = (logits + lung_logits(square[None, :, ::-1])[0, :, ::-1]) / 2
    return _tidied(logits)


def _if_ct(square: np.ndarray, doubt: float) -> np.ndarray | None:
    """The lungs by CT's rule, if this looks like CT.

    A slice's middle has two levels, air and tissue, and the network, which never saw CT, is unsure of it.
    """
    margin = 3 * MAP_SIZE // 16
    middle = square[margin:-margin, margin:-margin]
    threshold, two_levelled = two_levels(middle)
    # A logistic regression on the two; finder.md says on what.
    if 46.6 * two_levelled + 7.2 * math.log(max(doubt, 1e-9)) < 19.3:
        return None
    # A radiograph with one white lung gets this far too, but its edges are soft and the rule fails on it.
    is_dark, by_rule = middle <= threshold, ct_lungs(square)
    edge = is_dark & ~ndimage.binary_erosion(is_dark, border_value=1)
    slopes = np.hypot(*np.gradient(middle.astype(np.float32)))[edge]
    is_sharp = edge.any() and np.median(slopes) > 0.5 * middle.std()
    return by_rule if is_sharp or are_plausible(by_rule[None])[0] else None


def _tidied(logits: np.ndarray) -> np.ndarray:
    """The two largest regions, without holes."""
    regions, _ = ndimage.label(logits > 0)
    largest = 1 + np.bincount(regions.ravel())[1:].argsort()[-2:]
    gaps, _ = ndimage.label(np.pad(~np.isin(regions, largest), 1, constant_values=True))
    lungs = gaps[1:-1, 1:-1] != gaps[0, 0]
    doubled = _resized(np.where(lungs, np.abs(logits), -np.abs(logits)), MAP_SIZE, MAP_SIZE)
    return np.rint(expit(doubled) * 255).astype(np.uint8)


def _resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))
