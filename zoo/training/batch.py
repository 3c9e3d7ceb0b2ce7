"""Examples as tensors on the device."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.contract.examples import UNKNOWN, Examples, Inputs
from zoo.contract.regions import MORE_THAN_HALF


def to_device(values: np.ndarray | Tensor, device: str | torch.device) -> Tensor:
    """Copy without making the host wait for a GPU."""
    tensor = torch.as_tensor(values)
    if torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def load_images(inputs: Inputs, device: str) -> Tensor:
    """(samples, 1, size, size) in 0..1."""
    return to_device(inputs.images(), device).unsqueeze(1).float().div_(255)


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
    columns: Tensor = field(default_factory=lambda: torch.zeros(0, 0))
    """(samples, `column_count`): the spec's `metadata`, as scaled numbers and one-hot categories."""
    extra: Mapping[str, Tensor] = field(default_factory=dict)
    """The further images that the spec names, each like `images`, and black where a sample has none."""
    present: Mapping[str, Tensor] = field(default_factory=dict)
    """For each of `extra`, (samples,) bool."""

    @classmethod
    def unlabelled(cls, images: Tensor, classes: int) -> Self:
        return cls(images, images.new_full((images.shape[0], classes), UNKNOWN))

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

    def moved(self, move: Callable[[Tensor], Tensor]) -> Self:
        """Apply one change of geometry to the images, the further images and the regions."""
        regions = None if self.regions is None else move(self.regions)
        extra = {name: move(images) for name, images in self.extra.items()}
        return replace(self, images=move(self.images), regions=regions, extra=extra)

    def warped(self, matrices: Tensor) -> Self:
        """Move images and regions alike. Each (2, 3) matrix maps output to input positions in -1..1."""
        matrices = to_device(matrices, self.images.device)
        positions = F.affine_grid(matrices, list(self.images.shape), align_corners=False)
        return self.moved(lambda planes: F.grid_sample(planes, positions, align_corners=False))

    def patch_labels(self, grid: int) -> Tensor:
        """(samples, grid * grid) bool, row by row: where one single region covers more than half."""
        assert self.regions is not None, "the method must set uses_regions = True"
        return (F.adaptive_avg_pool2d(self.regions, grid) > MORE_THAN_HALF).any(dim=1).flatten(1)
