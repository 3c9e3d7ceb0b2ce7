"""Augmentation of a whole batch at once, on its device. Randomness is torch's, which the loop seeds."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from zoo.training.batch import Batch, to_device


def uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count).uniform_(low, high)


def affine_matrices(degrees: Tensor, zoom_x: Tensor, zoom_y: Tensor, shift: Tensor) -> Tensor:
    """Matrices for `Batch.warped`. A negative zoom mirrors; `shift` is (samples, 2), in image widths."""
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    top = torch.stack([cos / zoom_x, -sin / zoom_y, 2 * shift[:, 0]], dim=1)
    bottom = torch.stack([sin / zoom_x, cos / zoom_y, 2 * shift[:, 1]], dim=1)
    return torch.stack([top, bottom], dim=1)


def _mirrors(count: int) -> Tensor:
    return torch.where(torch.rand(count) < 0.5, -1.0, 1.0)


def flip(batch: Batch) -> Batch:
    chosen = to_device(_mirrors(len(batch.images)) < 0, batch.images.device).view(-1, 1, 1, 1)
    return batch.moved(lambda planes: torch.where(chosen, planes.flip(3), planes))


def affine(batch: Batch) -> Batch:
    """MVC's: mirror, ±10°, ±5% shift, ±10% scale, ±20% brightness and contrast."""
    count = len(batch.images)
    zoom, shift = uniform(count, 0.9, 1.1), uniform(2 * count, -0.05, 0.05).view(count, 2)
    brightness, contrast = to_device(uniform(2 * count, 0.8, 1.2), batch.images.device).view(2, -1, 1, 1, 1)
    images = (batch.images * brightness).clamp(0, 1)
    images = torch.lerp(images.mean(dim=(2, 3), keepdim=True), images, contrast).clamp(0, 1)
    matrices = affine_matrices(uniform(count, -10, 10), zoom * _mirrors(count), zoom, shift)
    return replace(batch, images=images).warped(matrices)


def crop(batch: Batch) -> Batch:
    """ImageNet's: a random crop of 8 to 100% of the area, stretched back, and a mirror."""
    count = len(batch.images)
    area, ratio = uniform(count, 0.08, 1), uniform(count, math.log(3 / 4), math.log(4 / 3)).exp()
    sides = torch.stack([area * ratio, area / ratio], dim=1).sqrt().clamp(max=1)
    shift = (torch.rand(count, 2) - 0.5) * (1 - sides)
    zoom_x, zoom_y = _mirrors(count) / sides[:, 0], 1 / sides[:, 1]
    return batch.warped(affine_matrices(torch.zeros(count), zoom_x, zoom_y, shift))


def mixup(batch: Batch, alpha: float) -> Batch:
    """Blend each sample with its neighbour. A label that is unknown in either stays unknown."""
    share = torch.distributions.Beta(alpha, alpha).sample().item()

    def blend(values: Tensor) -> Tensor:
        return torch.lerp(values.roll(1, 0), values, share)

    unknown = batch.labels < 0
    return replace(
        batch,
        images=blend(batch.images),
        labels=torch.where(unknown | unknown.roll(1, 0), -1, blend(batch.labels)),
        columns=blend(batch.columns),
        extra={name: blend(images) for name, images in batch.extra.items()},
        present={name: present | present.roll(1, 0) for name, present in batch.present.items()},
    )


AUGMENTATIONS: dict[str, Callable[[Batch], Batch]] = {
    "none": lambda batch: batch,
    "flip": flip,
    "affine": affine,
    "crop": crop,
}
