"""Stretching the box round the lungs over a whole square, and back.

Both are products with small interpolation matrices, which every device can differentiate and ONNX can hold.
"""

import torch
from torch import Tensor


def lung_box(images: Tensor) -> tuple[Tensor, Tensor]:
    """The start and the extent of what is not black, each (samples, 2) as down and across in 0..1."""
    size = images.shape[-1]
    is_filled = torch.stack([images[:, 0].amax(dim=2), images[:, 0].amax(dim=1)], dim=1) > 0
    edges = torch.arange(size, device=images.device) / size
    start = torch.where(is_filled, edges, 1).amin(dim=2)
    end = torch.where(is_filled, edges + 1 / size, 0).amax(dim=2)
    return start, (end - start).clamp(min=1 / size)


def cropped(images: Tensor, start: Tensor, extent: Tensor, side: int) -> Tensor:
    """From (samples, size, size) to the box alone, as (samples, side, side)."""
    return _sampled(images, start[..., None] + extent[..., None] * _centres(side, images))


def uncropped(maps: Tensor, start: Tensor, extent: Tensor, side: int) -> Tensor:
    """From maps of the box to (samples, side, side) maps of the whole image, which are 0 outside the box."""
    return _sampled(maps, (_centres(side, maps) - start[..., None]) / extent[..., None])


def _centres(count: int, like: Tensor) -> Tensor:
    return (torch.arange(count, device=like.device) + 0.5) / count


def _sampled(planes: Tensor, positions: Tensor) -> Tensor:
    """Bilinear, at (samples, 2, side) rows and columns in 0..1. Beyond that range it gives 0."""
    size = planes.shape[-1]
    pixels = (positions * size - 0.5).clamp(0, size - 1)
    weights = (1 - (pixels[..., None] - torch.arange(size, device=planes.device)).abs()).clamp(min=0)
    weights = weights * ((positions >= 0) & (positions <= 1))[..., None]
    return weights[:, 0] @ planes @ weights[:, 1].mT
