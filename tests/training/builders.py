"""Examples and tiny methods, made in memory."""

from dataclasses import replace

import numpy as np
from torch import nn

import zoo

TASK = zoo.Task(("clear", "spot"), lesion_classes=("spot",))


def inputs_of(images, lengths=None):
    lengths = np.ones(len(images), int) if lengths is None else np.array(lengths)
    keys = np.random.default_rng(int(images.sum())).integers(2**62, size=len(lengths)).astype(np.uint64)
    return zoo.Inputs(images, lengths.cumsum() - lengths, lengths, keys)


def boxed(*boxes_of_each):
    """A region set from each sample's list of (xmin, ymin, xmax, ymax) in 0..1."""
    boxes = np.zeros((len(boxes_of_each), max(map(len, boxes_of_each)), 4))
    for padded, own in zip(boxes, boxes_of_each, strict=True):
        padded[: len(own)] = np.reshape(own, (-1, 4))
    regions = zoo.RegionSet.unannotated(len(boxes))
    return replace(regions, annotated=np.ones(len(boxes), bool), boxes=boxes)


def spots(count, size=32, seed=0):
    """Noise, and on every second image a bright square on a quarter of the side."""
    rng = np.random.default_rng(seed)
    images = rng.integers(40, 100, (count, size, size)).astype(np.uint8)
    boxes = [[] for _ in range(count)]
    for index in range(1, count, 2):
        x, y = rng.integers(4, size=2) * size // 4
        images[index, y : y + size // 4, x : x + size // 4] += 140
        boxes[index] = [np.array([x, y, x + size // 4, y + size // 4]) / size]
    labels = np.eye(2, dtype=np.int8)[np.arange(count) % 2]
    return zoo.Examples(inputs_of(images), labels, boxed(*boxes))


class Tiny(zoo.NetworkMethod):
    def build(self, weights):
        return nn.Sequential(
            nn.Conv2d(3, 8, 3, stride=2, padding=1),
            nn.BatchNorm2d(8),
            nn.ReLU(inplace=True),
            nn.Conv2d(8, 8, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(8, len(self.task.classes)),
        )


def make(kind, task=TASK, device="cpu", **settings):
    return kind({**kind.defaults, "size": 32, "epochs": 2, "batch_size": 8, **settings}, task, device)


def fitted(kind, folder, train=None, val=None, task=TASK, weights_file=None, **settings):
    method = make(kind, task, **settings)
    size = method.settings["size"]
    folder.mkdir(exist_ok=True)
    context = zoo.Context(0, folder, weights_file)
    method.fit(train or spots(24, size), spots(8, size, seed=1) if val is None else val, context)
    return method, context
