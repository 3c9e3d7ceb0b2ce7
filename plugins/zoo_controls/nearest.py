"""What recognising a training image scores. It exposes patients who recur without an id."""

import numpy as np

import zoo
from zoo_controls.base import Control

SIDE = 16
_LEVELS = 32
"""Steps to a standard deviation. Whole numbers multiply exactly, so no score depends on its batch."""
_FARTHEST = 2.0 * _LEVELS * SIDE
_BATCH = 256


class Nearest(Control):
    """A class scores by how much nearer its nearest member is than any other image, mirrored or not."""

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        # Stored by their set of labels, so that one pass finds the nearest of every set.
        label_sets, members, counts = np.unique(train.labels, axis=0, return_inverse=True, return_counts=True)
        ordered = train.inputs.take(np.argsort(members.ravel(), kind="stable"))
        self.arrays = {
            "thumbnails": np.concatenate([_thumbnails(ordered, batch) for batch in _batches(len(train))]),
            "label_sets": label_sets,
            "starts": counts.cumsum() - counts,
        }

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        known = self.arrays["thumbnails"].astype(np.float32)
        half_squares = np.vecdot(known, known) / 2
        scores = np.zeros((len(inputs), len(self.task.classes)))
        for batch in _batches(len(inputs)):
            thumbnails = _thumbnails(inputs, batch).astype(np.float32)
            mirrored = thumbnails.reshape(-1, SIDE, SIDE)[:, :, ::-1].reshape(thumbnails.shape)
            closeness = np.maximum(thumbnails @ known.T, mirrored @ known.T)
            closeness -= half_squares
            closest = np.maximum.reduceat(closeness, self.arrays["starts"], axis=1).astype(float)
            distances = np.sqrt(np.vecdot(thumbnails, thumbnails)[:, None] - 2 * closest)
            for number, labels in enumerate(self.arrays["label_sets"].T):
                absent, present = (
                    distances[:, labels == value].min(axis=1, initial=_FARTHEST) for value in (0, 1)
                )
                scores[batch, number] = (absent - present) / _FARTHEST
        best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
        return zoo.Prediction(
            scores, probabilities=False, decisions=scores > 0 if self.task.multilabel else best
        )


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, count, _BATCH)]


def _thumbnails(inputs: zoo.Inputs, batch: slice) -> np.ndarray:
    """(samples, SIDE * SIDE) int8, with brightness and contrast taken out."""
    cuts = np.arange(SIDE) * inputs.size // SIDE
    rows = np.add.reduceat(inputs.images(batch).astype(float), cuts, axis=1)
    widths = np.diff(cuts, append=inputs.size).clip(1)
    flat = (np.add.reduceat(rows, cuts, axis=2) / np.outer(widths, widths)).reshape(len(rows), -1)
    flat -= flat.mean(axis=1, keepdims=True)
    return np.rint(flat * _LEVELS / (flat.std(axis=1, keepdims=True) + 1e-6)).clip(-127, 127).astype(np.int8)
