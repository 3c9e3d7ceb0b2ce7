"""Examples as tensors on the device."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.contract.examples import Examples, Inputs
from zoo.contract.regions import MORE_THAN_HALF


def to_device(values: np.ndarray | Tensor, device: str | torch.device) -> Tensor:
    """Copy without making the host wait for a GPU."""
    tensor = torch.as_tensor(values)
    if torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_images(pixels: Tensor) -> Tensor:
    """From uint8 (samples, size, size) to (samples, 1, size, size) in 0..1."""
    return pixels[:, None].float().div_(255)


def load_images(inputs: Inputs, device: str) -> Tensor:
    return to_images(to_device(inputs.images(), device))


def chunks(count: int, size: int) -> list[np.ndarray]:
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """(samples, 1, size, size) in 0..1, not yet normalised."""
    labels: Tensor
    """(samples, classes) in 0..1, or negative where unknown."""
    regions: Tensor | None = None
    """(samples, most regions, size, size): each region is a plane of its own."""
    annotated: Tensor | None = None
    """(samples,) bool."""

    @classmethod
    def load(cls, examples: Examples, device: str, with_regions: bool, images: Tensor | None = None) -> Self:
        """`images` are those of the examples, if they are on the device already."""
        images = load_images(examples.inputs, device) if images is None else images
        batch = cls(images, to_device(examples.labels, device).float())
        if not with_regions:
            return batch
        size = examples.inputs.size
        each = [examples.regions.planes(index, size) for index in range(len(examples))]
        planes = np.zeros((len(each), max(1, *map(len, each)), size, size), np.float32)
        for padded, own in zip(planes, each, strict=True):
            padded[: len(own)] = own
        annotated = to_device(examples.regions.annotated, device)
        return replace(batch, regions=to_device(planes, device), annotated=annotated)

    def warped(self, matrices: Tensor) -> Self:
        """Move images and regions alike. Each (2, 3) matrix maps output to input positions in -1..1."""
        matrices = to_device(matrices, self.images.device)
        grid = F.affine_grid(matrices, list(self.images.shape), align_corners=False)
        regions = None if self.regions is None else F.grid_sample(self.regions, grid, align_corners=False)
        return replace(self, images=F.grid_sample(self.images, grid, align_corners=False), regions=regions)

    def patch_labels(self, grid: int) -> Tensor:
        """(samples, grid * grid) bool, row by row: where one single region covers more than half."""
        assert self.regions is not None, "the method must set uses_regions = True"
        return (F.adaptive_avg_pool2d(self.regions, grid) > MORE_THAN_HALF).any(dim=1).flatten(1)
