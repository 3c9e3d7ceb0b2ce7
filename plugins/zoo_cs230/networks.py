"""The CS230 networks. Every convolution has stride 1, same padding and a bias."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np
from safetensors.torch import load_file
from torch import Tensor, nn

import zoo

MOST_IMAGES_FOR_TRAINING_ACCURACY = 2000


def conv(kernel: int, inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


class BlockA(nn.Module):
    """The input is added before the third convolution, and there is one batch norm only."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float = 0) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            conv(3, inputs, hidden), nn.BatchNorm2d(hidden), nn.ReLU(), conv(3, hidden, inputs)
        )
        self.widen = nn.Sequential(nn.ReLU(), conv(3, inputs, outputs), nn.ReLU(), nn.Dropout(dropout))

    def forward(self, x: Tensor) -> Tensor:
        return self.widen(x + self.residual(x))


class BlockB(nn.Module):
    """Both paths end in a ReLU, and none follows the sum."""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.main = nn.Sequential(conv(3, inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU())
        self.skip = nn.Sequential(conv(1, inputs, outputs), nn.ReLU())
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.dropout(self.main(x) + self.skip(x))


def plain(kernel: int, inputs: int, outputs: int, dropout: float = 0) -> list[nn.Module]:
    return [conv(kernel, inputs, outputs), nn.MaxPool2d(2), nn.ReLU(), nn.Dropout(dropout)]


def pooled(*blocks: nn.Module) -> list[nn.Module]:
    return [layer for block in blocks for layer in (block, nn.MaxPool2d(2))]


def classifier(*widths: int) -> list[nn.Module]:
    layers = [each for pair in pairwise(widths) for each in (nn.Linear(*pair), nn.ReLU())]
    return [nn.Flatten(), *layers[:-1]]


def baseline(size: int, classes: int) -> list[nn.Module]:
    features = [*plain(5, 1, 16, 0.1), *plain(5, 16, 32, 0.2), *plain(3, 32, 64, 0.5), *plain(3, 64, 128)]
    return [*features, *classifier(128 * (size // 16) ** 2, 2048, 512, classes)]


def model_a(size: int, classes: int) -> list[nn.Module]:
    features = pooled(BlockA(1, 16, 32), BlockA(32, 16, 64), BlockA(64, 16, 32))
    return [*features, *classifier(32 * (size // 8) ** 2, 256, classes)]


def model_b(size: int, classes: int) -> list[nn.Module]:
    blocks = pooled(BlockA(16, 16, 64, 0.1), BlockA(64, 32, 128, 0.2), BlockA(128, 64, 128, 0.3))
    return [conv(5, 1, 16), nn.ReLU(), *blocks, *classifier(128 * (size // 8) ** 2, 512, classes)]


def model_c(size: int, classes: int) -> list[nn.Module]:
    blocks = pooled(BlockB(16, 32, 0.1), BlockB(32, 64, 0.3), BlockB(64, 128, 0.6))
    return [*plain(3, 1, 16), *blocks, *classifier(128 * (size // 16) ** 2, 512, classes)]


MODELS: dict[str, Callable[[int, int], list[nn.Module]]] = {
    "baseline": baseline,
    "a": model_a,
    "b": model_b,
    "c": model_c,
}


class CS230(zoo.NetworkMethod):
    defaults: ClassVar = {
        **zoo.NetworkMethod.defaults,
        "model": "c",
        "weights": "default",
        "report_training_accuracy": False,
    }
    choices: ClassVar = {**zoo.NetworkMethod.choices, "model": tuple(MODELS)}

    def build(self, weights: Path | None) -> nn.Module:
        network = nn.Sequential(
            *MODELS[self.settings["model"]](self.settings["size"], len(self.task.classes))
        )
        if weights:
            network.load_state_dict(load_file(weights))
        return network

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        """The paper's evidence of over-fitting is its training accuracy, which a board has no column for."""
        super().fit(train, val, context)
        if self.settings["report_training_accuracy"] and not self.task.multilabel:
            # The keys are hashes, so their order is a fixed random one.
            some = train.take(np.argsort(train.inputs.keys)[:MOST_IMAGES_FOR_TRAINING_ACCURACY])
            scores = self.predict_scores(some.inputs).scores
            assert scores is not None
            accuracy = np.mean(scores.argmax(axis=1) == some.labels.argmax(axis=1))
            context.notes.append(
                f"Seed {context.seed}: {accuracy:.1%} right on {len(some):,} training images."
            )

    def normalise(self, images: Tensor) -> Tensor:
        """One channel, standardised for each image by itself."""
        centred = images - images.mean(dim=(2, 3), keepdim=True)
        return centred / centred.square().mean(dim=(2, 3), keepdim=True).sqrt().clamp(min=1e-3)
