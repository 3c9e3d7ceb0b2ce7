"""The released code's "enhancement": random, for training only, and drawn anew for each slice.

Each function takes and returns one (1, 1, size, size) slice in 0..1.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

import zoo

CLAHE_TILES, CLAHE_CLIP, LEVELS = 8, 2.0, 256


def between(low: float, high: float) -> float:
    return low + (high - low) * torch.rand(()).item()


def filtered(image: Tensor, kernel: Tensor) -> Tensor:
    padded = F.pad(image, [len(kernel) // 2] * 4, mode="reflect")
    return F.conv2d(padded, kernel[None, None].to(image))


def resampled(image: Tensor, move: Callable[[Tensor], Tensor], matrix: Tensor | None = None) -> Tensor:
    grid = F.affine_grid(
        torch.eye(2, 3)[None] if matrix is None else matrix, list(image.shape), align_corners=False
    )
    return F.grid_sample(image, move(grid).to(image), padding_mode="reflection", align_corners=False)


def quarter_turns(image: Tensor) -> Tensor:
    return image.rot90(int(between(0, 4)), (2, 3))


def noise(image: Tensor) -> Tensor:
    return image + torch.randn(image.shape).to(image) * between(10, 50) ** 0.5 / 255


def gaussian_blur(image: Tensor) -> Tensor:
    bell = (-torch.arange(-3.0, 4).square() / (2 * between(0.8, 1.4) ** 2)).softmax(0)
    return filtered(image, bell.outer(bell))


def motion_blur(image: Tensor) -> Tensor:
    across = torch.zeros(5, 5).index_fill(0, torch.tensor(2), 1)
    return filtered(image, (across, across.T, torch.eye(5), torch.eye(5).flip(0))[int(between(0, 4))] / 5)


def median_blur(image: Tensor) -> Tensor:
    return F.unfold(F.pad(image, [1] * 4, mode="reflect"), 3).sort(dim=1).values[:, 4].view_as(image)


def box_blur(image: Tensor) -> Tensor:
    return filtered(image, torch.ones(3, 3) / 9)


def shift_scale_rotate(image: Tensor) -> Tensor:
    degrees, zoom = torch.tensor([between(-45, 45)]), torch.tensor([between(0.8, 1.2)])
    return resampled(
        image, Tensor.clone, zoo.affine_matrices(degrees, zoom, zoom, (torch.rand(1, 2) - 0.5) / 8)
    )


def optical_distortion(image: Tensor) -> Tensor:
    strength = between(-0.05, 0.05)
    return resampled(image, lambda grid: grid * (1 + strength * grid.square().sum(dim=3, keepdim=True)))


def mesh_distortion(image: Tensor) -> Tensor:
    """Stands for both the grid and the piecewise affine distortion: the points of a coarse mesh move."""
    moves = F.interpolate(
        0.06 * torch.randn(1, 2, 5, 5), image.shape[2:], mode="bilinear", align_corners=True
    )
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
    return F.grid_sample(mappings[None, None], where[None, None], padding_mode="border", align_corners=False)[
        0
    ]


def sharpen(image: Tensor) -> Tensor:
    kernel = -torch.ones(3, 3)
    kernel[1, 1] = 8 + between(0.5, 1)
    return image.lerp(filtered(image, kernel), between(0.2, 0.5))


def emboss(image: Tensor) -> Tensor:
    s = between(0.2, 0.7)
    kernel = torch.tensor([[-1 - s, -s, 0], [-s, 1, s], [0, s, 1 + s]])
    return image.lerp(filtered(image, kernel), between(0.2, 0.5))


def contrast(image: Tensor) -> Tensor:
    return image * between(0.8, 1.2)


def brightness(image: Tensor) -> Tensor:
    return image + between(-0.2, 0.2)


STEPS: list[tuple[float, list[Callable[[Tensor], Tensor]]]] = [
    # The chance of the step, and what it picks one of.
    (0.5, [quarter_turns]),
    (0.3, [noise, gaussian_blur]),
    (0.2, [motion_blur, median_blur, box_blur]),
    (0.2, [shift_scale_rotate]),
    (0.2, [optical_distortion, mesh_distortion, mesh_distortion]),
    (0.3, [clahe, sharpen, emboss, contrast, brightness]),
]


def enhance(image: Tensor) -> Tensor:
    for chance, options in STEPS:
        if between(0, 1) < chance:
            image = options[int(between(0, len(options)))](image).clamp(0, 1)
    return image
