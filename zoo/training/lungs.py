"""Two remedies for a shortcut outside the lungs: hide the rest (`sees`), or exchange it (`swap`)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples, Inputs
from zoo.contract.regions import MASK_SIZE, RegionSet, resample
from zoo.data.lungs import onto_chests, swap_lungs

LUNGS = "lungs"
"""The masks' name in `Inputs.extra`."""
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
"""Odd and large, so that keys that are combined with it do not meet by chance."""


@dataclass(frozen=True)
class _PartlySeen(Inputs):
    """Masked as they are read, so that no copy of a data set is made."""

    inside: bool = True

    def images(self, indices: np.ndarray | slice = slice(None)) -> np.ndarray:
        return super().images(indices) * ((self.extra[LUNGS].images(indices) > 0) == self.inside)


@dataclass(frozen=True)
class _MasksOrTypical(Inputs):
    """Without a plausible mask, the whole image would show what must be hidden, and a black one nothing."""

    def images(self, indices: np.ndarray | slice = slice(None)) -> np.ndarray:
        down, across = (np.indices((self.size, self.size)) + 0.5) / self.size
        ellipses = ((abs(across - 0.5) - 0.2) / 0.15) ** 2 + ((down - 0.45) / 0.3) ** 2 < 1
        is_absent = self.lengths[indices][..., None, None] == 0
        return np.where(is_absent, ellipses * np.uint8(255), super().images(indices))


def seen(inputs: Inputs, sees: str) -> Inputs:
    """Black but for the part that `sees` names, and with keys of their own for the stored stages."""
    if sees == "whole":
        return inputs
    masks, inside = _masks(inputs), sees == LUNGS
    keys = (inputs.keys * _SPREAD + masks.keys) * _SPREAD + np.uint64(inside)
    extra = {**inputs.extra, LUNGS: _MasksOrTypical(**vars(masks))}
    return _PartlySeen(**vars(replace(inputs, keys=keys, extra=extra)), inside=inside)


def hidden(images: Tensor, masks: Tensor, sees: str) -> Tensor:
    """The same for tensors. A mask that was warped or blended has soft parts, and those are kept."""
    return images * (masks > 0 if sees == LUNGS else masks < 1)


def usable_chests(train: Inputs) -> Inputs:
    chests = train.take(np.flatnonzero(_masks(train).lengths))
    if len(chests) < 2:
        raise ContractError("swap needs two training images with plausible lung masks")
    return chests


def with_other_chests(examples: Examples, chests: Inputs, share: float) -> Examples:
    """Each image's lungs go, with probability `share`, into a random one of `chests` other than itself.

    Labels, columns and regions are those of the lungs. Randomness is torch's, which the loop seeds.
    """
    inputs, count = examples.inputs, len(examples)
    is_chosen, drawn = torch.rand(count).numpy() < share, torch.randint(len(chests), (count,)).numpy()
    chests = chests.take((drawn + (chests.keys[drawn] == inputs.keys)) % len(chests))
    masks, chest_masks = (_masks(each).images() > 0 for each in (inputs, chests))
    rows = np.flatnonzero(is_chosen & masks.any(axis=(1, 2)) & chest_masks.any(axis=(1, 2)))
    if not len(rows):
        return examples
    images, keys, own, theirs = inputs.images(), inputs.keys.copy(), masks[rows], chest_masks[rows]
    images[rows] = swap_lungs(images[rows], own, chests.images(rows), theirs)
    masks[rows] = onto_chests(own, own, theirs)
    keys[rows] = (keys[rows] * _SPREAD + chests.keys[rows]) * _SPREAD + _SPREAD
    places = np.arange(count)
    moved = Inputs(masks * np.uint8(255), places, _masks(inputs).lengths.clip(max=1), _masks(inputs).keys)
    swapped = Inputs(
        images, places, np.ones(count, int), keys, inputs.metadata, {**inputs.extra, LUNGS: moved}
    )
    regions = _moved_regions(examples.regions, rows, own, theirs, masks[rows] | theirs)
    return Examples(swapped, examples.labels, regions)


def _moved_regions(
    regions: RegionSet, rows: np.ndarray, masks: np.ndarray, chest_masks: np.ndarray, pasted: np.ndarray
) -> RegionSet:
    """What of a lesion mask lies outside the `pasted` area stayed behind in its own chest."""
    boxes, size = regions.boxes.copy(), masks.shape[-1]
    lesions = np.zeros((len(regions), MASK_SIZE, MASK_SIZE), np.uint8)
    lesions[regions.mask_rows >= 0] = regions.masks[regions.mask_rows[regions.mask_rows >= 0]]
    for row, mask, chest_mask, area in zip(rows, masks, chest_masks, pasted, strict=True):
        (corner, extent), (chest_corner, chest_extent) = _bounds(mask), _bounds(chest_mask)
        moved = ((boxes[row] - corner) / extent * chest_extent + chest_corner).clip(0, 1)
        boxes[row] = moved * (moved[:, 2:] > moved[:, :2]).all(axis=1, keepdims=True)
        if lesions[row].any():
            lesion = resample(lesions[row], size).round().astype(np.uint8)
            lesion = onto_chests(lesion[None], mask[None], chest_mask[None])[0] * area
            lesions[row] = resample(lesion, MASK_SIZE).round()
    has_mask = lesions.any(axis=(1, 2))
    return RegionSet(
        regions.annotated, boxes, np.where(has_mask, has_mask.cumsum() - 1, -1), lesions[has_mask]
    )


def _bounds(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corner and the extent of the box round it in 0..1, each as x, y, x, y."""
    places = np.argwhere(mask.T)
    first, end = places.min(axis=0), places.max(axis=0) + 1
    return np.tile(first, 2) / len(mask), np.tile(end - first, 2) / len(mask)


def _masks(inputs: Inputs) -> Inputs:
    if LUNGS not in inputs.extra:
        raise ContractError("sees and swap need lung masks, which its extra_images() does not ask for")
    return inputs.extra[LUNGS]
