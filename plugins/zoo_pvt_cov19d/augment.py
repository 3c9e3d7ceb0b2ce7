"""The released code's "enhancement": random, for training only, and drawn anew for each slice.

Each function takes and returns one (1, 1, size, size) slice in 0..1. Kernels and grids are made on the
slice's device, because each copy from the host would make a GPU wait.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

import zoo

CLAHE_TILES, CLAHE_CLIP, LEVELS = 8, 2.0, 256


def uniform(low: float, high: float) -> float:
    return low + (high - low) * torch.rand(()).item()


def offsets(image: Tensor, radius: int) -> Tensor:
    """-radius to radius: a kernel's positions along one side."""
    return torch.arange(-radius, radius + 1.0, device=image.device)


def convolved(image: Tensor, kernel: Tensor) -> Tensor:
    padded = F.pad(image, [len(kernel) // 2] * 4, mode="reflect")
    return F.conv2d(padded, kernel[None, None])


def resampled(image: Tensor, move: Callable[[Tensor], Tensor], matrix: Tensor | None = None) -> Tensor:
    matrix = torch.eye(2, 3, device=image.device)[None] if matrix is None else matrix
    grid = F.affine_grid(matrix, list(image.shape), align_corners=False)
    return F.grid_sample(image, move(grid), padding_mode="reflection", align_corners=False)


def quarter_turns(image: Tensor) -> Tensor:
    return image.rot90(int(uniform(0, 4)), (2, 3))


def noise(image: Tensor) -> Tensor:
    return image + torch.randn_like(image) * uniform(10, 50) ** 0.5 / 255


def gaussian_blur(image: Tensor) -> Tensor:
    bell = (-offsets(image, 3).square() / (2 * uniform(0.8, 1.4) ** 2)).softmax(0)
    return convolved(image, bell.outer(bell))


def motion_blur(image: Tensor) -> Tensor:
    """The mean along a line of five pixels: across, down or on a diagonal."""
    down, across = ((0, 1), (1, 0), (1, 1), (-1, 1))[int(uniform(0, 4))]
    steps = offsets(image, 2)
    return convolved(image, (steps[:, None] * across == steps * down) / 5)


def median_blur(image: Tensor) -> Tensor:
    return F.unfold(F.pad(image, [1] * 4, mode="reflect"), 3).sort(dim=1).values[:, 4].view_as(image)


def box_blur(image: Tensor) -> Tensor:
    return convolved(image, image.new_full((3, 3), 1 / 9))


def shift_scale_rotate(image: Tensor) -> Tensor:
    degrees, zoom = image.new_full((1,), uniform(-45, 45)), image.new_full((1,), uniform(0.8, 1.2))
    shift = (torch.rand(1, 2, device=image.device) - 0.5) / 8
    return resampled(image, lambda grid: grid, zoo.affine_matrices(degrees, zoom, zoom, shift))


def optical_distortion(image: Tensor) -> Tensor:
    strength = uniform(-0.05, 0.05)
    return resampled(image, lambda grid: grid * (1 + strength * grid.square().sum(dim=3, keepdim=True)))


def mesh_distortion(image: Tensor) -> Tensor:
    """Stands for both the grid and the piecewise affine distortion: the points of a coarse mesh move."""
    coarse = 0.06 * torch.randn(1, 2, 5, 5, device=image.device)
    moves = F.interpolate(coarse, image.shape[2:], mode="bilinear", align_corners=True)
    return resampled(image, lambda grid: grid + moves.permute(0, 2, 3, 1))


def clahe(image: Tensor) -> Tensor:
    """Equalise each tile's clipped histogram, and blend the tiles' mappings bilinearly."""
    size, device = image.shape[-1], image.device
    levels = (image[0, 0].clamp(0, 1) * (LEVELS - 1)).round()
    along = torch.arange(size, device=device) * CLAHE_TILES // size
    bins = (along[:, None] * CLAHE_TILES + along) * LEVELS + levels.long()
    counts = image.new_zeros(CLAHE_TILES**2 * LEVELS).index_add(0, bins.flatten(), image.new_ones(size**2))
    shares = F.normalize(counts.view(CLAHE_TILES, CLAHE_TILES, LEVELS), p=1, dim=2).clamp(
        max=CLAHE_CLIP / LEVELS
    )
    mappings = (shares + (1 - shares.sum(dim=2, keepdim=True)) / LEVELS).cumsum(dim=2)
    place = (torch.arange(size, device=device) + 0.5) / size
    where = (
        torch.stack(torch.broadcast_tensors((levels + 0.5) / LEVELS, place, place[:, None]), dim=2) * 2 - 1
    )
    # One look-up in the (tile row, tile column, grey level) volume blends the four nearest tiles.
    mapped = F.grid_sample(
        mappings[None, None], where[None, None], padding_mode="border", align_corners=False
    )
    return mapped[0]


def sharpen(image: Tensor) -> Tensor:
    kernel = image.new_full((3, 3), -1)
    kernel[1, 1].fill_(8 + uniform(0.5, 1))
    return image.lerp(convolved(image, kernel), uniform(0.2, 0.5))


def emboss(image: Tensor) -> Tensor:
    """With strength s the kernel is [[-1 - s, -s, 0], [-s, 1, s], [0, s, 1 + s]]."""
    diagonal = offsets(image, 1)[:, None] + offsets(image, 1)
    kernel = diagonal.sign() * (diagonal.abs() - 1 + uniform(0.2, 0.7))
    kernel[1, 1].fill_(1)
    return image.lerp(convolved(image, kernel), uniform(0.2, 0.5))


def contrast(image: Tensor) -> Tensor:
    return image * uniform(0.8, 1.2)


def brightness(image: Tensor) -> Tensor:
    return image + uniform(-0.2, 0.2)


STEPS: list[tuple[float, list[Callable[[Tensor], Tensor]]]] = [
    # The probability of the step, and the transforms that it picks one of.
    (0.5, [quarter_turns]),
    (0.3, [noise, gaussian_blur]),
    (0.2, [motion_blur, median_blur, box_blur]),
    (0.2, [shift_scale_rotate]),
    (0.2, [optical_distortion, mesh_distortion, mesh_distortion]),
    (0.3, [clahe, sharpen, emboss, contrast, brightness]),
]


def enhance(image: Tensor) -> Tensor:
    for probability, options in STEPS:
        if uniform(0, 1) < probability:
            image = options[int(uniform(0, len(options)))](image).clamp(0, 1)
    return image
