"""Phantoms with a finding so large that whatever can learn at all learns it in a few steps."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.contract.examples import UNKNOWN, Examples, Inputs, Prediction
from zoo.contract.regions import RegionSet, overlaps, resample
from zoo.data.phantoms import write_phantoms
from zoo.harness.samples import Wants
from zoo.scoring import point_score
from zoo.storage.names import digest

CLASSES = ("normal", "white lung", "black lung")
"""Normal lies between the other two in brightness, so an untrained network does not find it by luck."""
COUNT = 96
SLICES = 6
GRID = 14

_LUNGS = np.array([[0.1, 0.15, 0.5, 0.85], [0.5, 0.15, 0.9, 0.85]])
_SHADES = (0, 255, 0)


def easy_phantoms(folder: Path, size: int) -> Examples:
    """The classes take turns, so any run of three samples has them all."""
    write_phantoms(folder, patients=COUNT // 2, size=size)
    files = sorted(folder.rglob("*.png"))[:COUNT]
    chests = np.array([np.asarray(Image.open(file)) for file in files], np.float32)
    kinds = np.arange(COUNT) % len(CLASSES)
    boxes = _LUNGS[np.arange(COUNT) % 2] * (kinds > 0)[:, None]
    xmin, ymin, xmax, ymax = boxes.T
    cover = 0.9 * overlaps(ymin, ymax, size)[:, :, None] * overlaps(xmin, xmax, size)[:, None, :]
    images = (chests * (1 - cover) + cover * np.take(_SHADES, kinds)[:, None, None]).astype(np.uint8)
    none = RegionSet.unannotated(COUNT)
    regions = RegionSet(np.ones(COUNT, bool), boxes[:, None], none.mask_rows, none.masks)
    return Examples(_inputs(images, 1), np.eye(len(CLASSES), dtype=np.int8)[kinds], regions)


def as_wanted(inputs: Inputs, wants: Wants) -> Inputs:
    """With made-up columns and further images. A number also serves as a category."""
    rng, count = np.random.default_rng(0), len(inputs)
    choices = {name: ["F", "M"] if name.lower() == "sex" else ["30", "50", "70"] for name in wants.columns}
    inputs = replace(inputs, metadata={name: rng.choice(values, count) for name, values in choices.items()})
    if "lateral" in wants.images:
        inputs = inputs.with_extra("lateral", inputs, np.where(np.arange(count) % 4, np.arange(count), -1))
    if "lungs" in wants.images:
        # The phantoms' lungs lie within this frame, and so do the signs that are painted on them.
        mask = np.pad(np.full((wants.size - 2 * (edge := wants.size // 8),) * 2, 255, np.uint8), edge)
        inputs = inputs.with_extra("lungs", _inputs(mask[None], 1), np.zeros(count, int))
    return inputs


def as_scans(examples: Examples) -> Examples:
    """Each image becomes a stack of itself, a little darker with each slice."""
    stacks = examples.inputs.images()[:, None] * np.linspace(1, 0.9, SLICES)[:, None, None]
    slices = stacks.astype(np.uint8).reshape(-1, *stacks.shape[2:])
    return Examples(_inputs(slices, SLICES), examples.labels, RegionSet.unannotated(len(examples)))


def as_multilabel(examples: Examples) -> Examples:
    """Normal becomes the empty set, and one label is unknown."""
    labels = examples.labels[:, 1:].copy()
    labels[0, 0] = UNKNOWN
    return Examples(examples.inputs, labels, examples.regions)


def easy_scores(test: Examples, prediction: Prediction) -> dict[str, float]:
    """Of the decisions and scores or, for a method that has neither, of its heat maps."""
    scores = {}
    if prediction.decisions is not None:
        scores["accuracy"] = float(test.labels[prediction.decisions].mean())
    if prediction.scores is not None:
        scores["AU-ROC"] = point_score("auroc", test.labels, prediction.scores, None, False) or 0
    if not scores and prediction.heatmaps is not None:
        marked, heat = test.regions.patches(GRID).astype(np.int8), resample(prediction.heatmaps, GRID)
        lungs = marked.any(axis=0)  # Elsewhere, a map that ignores the image would be right.
        labels, heat = (each[:, lungs].reshape(-1, 1) for each in (marked, heat))
        scores["patch AU-ROC"] = point_score("auroc", labels, heat, None, True) or 0
    return scores


def _inputs(slices: np.ndarray, length: int) -> Inputs:
    starts = np.arange(0, len(slices), length)
    keys = np.array([int(digest(slices[start]), 16) for start in starts], np.uint64)
    return Inputs(slices, starts, np.full(len(starts), length), keys)
