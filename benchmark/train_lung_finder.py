"""Train the weights of `zoo.find_lungs` on COVID-QU-Ex's lung masks.

    python benchmark/train_lung_finder.py COVID-QU-EX

The folder holds `Train/CLASS/images` and `Train/CLASS/lung masks`, and the same for `Val`. `Test` is not
read. `zoo/data/lungs/finder.md` gives the data's credit and terms.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.numpy import save_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from zoo.data.lungs.network import INPUT_SIZE, OUTPUT_SIZE, PATCH, WEIGHTS, WIDTHS, standardised

BATCH, LEARNING_RATE, WEIGHT_DECAY = 16, 5e-3, 0.05
SOURCE_SIZE = 160
"""Larger than the input, which makes up for the blur of resampling."""


class Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class LungFinder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = list(zip((PATCH**2, *WIDTHS), WIDTHS, strict=False))
        self.down = nn.ModuleList(nn.Sequential(Layer(a, b), Layer(b, b)) for a, b in steps)
        self.narrow = nn.ModuleList(Layer(b, a) for a, b in steps[1:])
        self.up = nn.ModuleList(Layer(a, a) for a, _ in steps[1:])
        self.head = nn.Conv2d(WIDTHS[0], 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        maps = F.pixel_unshuffle(images, PATCH).contiguous(memory_format=torch.channels_last)
        skips = []
        for level, down in enumerate(self.down):
            if level:
                skips.append(maps)
                maps = F.max_pool2d(maps, 2)
            maps = down(maps)
        for level in reversed(range(len(skips))):
            maps = self.up[level](F.interpolate(self.narrow[level](maps), scale_factor=2) + skips[level])
        return F.pixel_shuffle(self.head(maps), 2)

    def for_numpy(self) -> dict[str, np.ndarray]:
        """float32, with each batch normalisation folded into its convolution."""
        layers = {
            name: fuse_conv_bn_eval(module[0], module[1])
            for name, module in self.eval().named_modules()
            if isinstance(module, Layer)
        }
        weights = {}
        for name, layer in (layers | {"head": self.head}).items():
            weights[f"{name}.weight"] = layer.weight.detach().permute(2, 3, 1, 0).contiguous().numpy()
            weights[f"{name}.bias"] = layer.bias.detach().numpy()
        return weights


def read_part(folder: Path, size: int, mask_size: int) -> tuple[Tensor, Tensor]:
    """Images and masks, (samples, 1, size, size) in 0..1."""

    def read(file: Path, size: int) -> np.ndarray:
        with Image.open(file) as image:
            return np.asarray(image.convert("L").resize((size, size), Image.Resampling.BICUBIC))

    files = sorted(folder.glob("*/images/*.png"))
    if not files:
        raise SystemExit(f"{folder} holds no CLASS/images/*.png.")
    images = np.stack([read(file, size) for file in files])
    masks = np.stack([read(file.parent.with_name("lung masks") / file.name, mask_size) for file in files])
    return torch.from_numpy(images)[:, None] / 255, torch.from_numpy(masks)[:, None] / 255


def augmented(images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """Films as they are found: tilted, off-centre, padded, inverted, badly exposed and partly covered."""
    count = len(images)

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, 1).uniform_(low, high)

    def sometimes(probability: float) -> Tensor:
        return uniform(0, 1) < probability

    strength = torch.where(sometimes(0.4), 1, 0.35)
    angle, zoom = strength * uniform(-0.35, 0.35), strength * uniform(-0.3, 0.6)
    across, down = ((zoom + strength * uniform(-0.25, 0.25)).exp() for _ in range(2))
    across = torch.where(sometimes(0.5), -across, across)
    x, y = (strength * uniform(-1, 1) * (0.25 + 0.6 * zoom.clamp(0)) for _ in range(2))
    matrix = [across * angle.cos(), -down * angle.sin(), x, across * angle.sin(), down * angle.cos(), y]
    affine = torch.cat(matrix, 1).view(count, 2, 3)
    places = F.affine_grid(affine, [count, 1, OUTPUT_SIZE, OUTPUT_SIZE], align_corners=False)
    places += 0.025 * _smooth_noise(count, 2, 5, OUTPUT_SIZE).permute(0, 2, 3, 1)
    masks = F.grid_sample(masks, places, align_corners=False)
    places = F.interpolate(places.permute(0, 3, 1, 2), INPUT_SIZE, mode="bilinear")
    images = F.grid_sample(images, places.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)

    images = (images + 1e-3) ** uniform(-0.6, 0.6).exp()
    images += uniform(0, 0.09) * _smooth_noise(count, 1, 6, INPUT_SIZE)
    line = torch.linspace(-1, 1, INPUT_SIZE)
    rows, columns = ((line - uniform(-0.8, 0.8)).abs() < uniform(0.03, 0.2) for _ in range(2))
    images += (rows.mT & columns) * (sometimes(0.3) * uniform(-0.2, 0.5))  # a device or a label
    images = (images * uniform(0.8, 1.25) + uniform(-0.1, 0.1)).clamp(0, 1)
    images = torch.where(sometimes(0.2), 1 - images, images)
    is_padding = (places[:, :1].abs().maximum(places[:, 1:].abs()) > 1) & sometimes(0.8)
    images = torch.where(is_padding, uniform(-1.5, 1.5).clamp(0, 1), images)
    return images + uniform(-0.03, 0.03).clamp(0) * torch.randn(INPUT_SIZE, INPUT_SIZE), masks


def _smooth_noise(count: int, channels: int, cells: int, size: int) -> Tensor:
    return F.interpolate(torch.randn(count, channels, cells, cells), size, mode="bilinear")


def logits_of(network: LungFinder, images: Tensor) -> Tensor:
    return network(torch.from_numpy(standardised(images[:, 0].numpy()))[:, None]).float()


def dice(found: Tensor, masks: Tensor) -> Tensor:
    return 2 * (found * masks).sum((1, 2, 3)) / (found + masks).sum((1, 2, 3)).clamp(1)


def train(folder: Path, epochs: int, bfloat16: bool) -> LungFinder:
    torch.manual_seed(0)
    images, masks = read_part(folder / "Train", SOURCE_SIZE, OUTPUT_SIZE * 2)
    val_images, val_masks = read_part(folder / "Val", INPUT_SIZE, 256)
    network = LungFinder().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    steps = epochs * math.ceil(len(images) / BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)
    for epoch in range(1, epochs + 1):
        network.train()
        for batch in torch.randperm(len(images)).split(BATCH):
            inputs, targets = augmented(images[batch], masks[batch])
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                logits = logits_of(network, inputs)
            loss = (
                F.binary_cross_entropy_with_logits(logits, targets) - dice(logits.sigmoid(), targets).mean()
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        if epoch % 20 == 0 or epoch == epochs:
            with torch.no_grad():
                found = F.interpolate(logits_of(network.eval(), val_images), 256, mode="bilinear") > 0
            score = dice(found.float(), (val_masks > 0.5).float()).mean()
            print(
                f"epoch {epoch}: validation Dice {score:.4f}, {time.process_time():.0f} s of CPU", flush=True
            )
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=110)
    parser.add_argument("--float32", action="store_true", help="for a processor without bfloat16")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    weights = train(options.folder, options.epochs, not options.float32).for_numpy()
    save_file({name: values.astype(np.float16) for name, values in weights.items()}, options.out)


if __name__ == "__main__":
    main()
