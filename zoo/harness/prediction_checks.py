"""Nothing that a method returns is believed until it has been checked."""

from dataclasses import replace

import numpy as np

from zoo.contract.errors import ContractError
from zoo.contract.examples import Prediction, Task
from zoo.contract.regions import resample

LARGEST_MAP = 56
"""Finer maps are averaged down: scoring uses a coarser grid, and they would fill the disk."""
ROUNDING = 1e-4


def checked(prediction: object, count: int, task: Task) -> Prediction:
    """The prediction with its arrays in the harness's types."""
    if not isinstance(prediction, Prediction):
        raise ContractError(f"predict must return a zoo.Prediction, and returned {type(prediction).__name__}")
    shape = (count, len(task.classes))
    scores = _array("scores", prediction.scores, shape, prediction.probabilities)
    decisions = _array("decisions", prediction.decisions, shape, unit=True)
    heatmaps = _array("heatmaps", prediction.heatmaps, (count, None, None), prediction.heatmap_probabilities)
    if scores is None and decisions is None and heatmaps is None:
        raise ContractError("predict returned no scores, decisions or heatmaps")
    if scores is not None and prediction.probabilities and not task.multilabel:
        _require(
            np.allclose(scores.sum(axis=1), 1, atol=1e-2),
            "scores that do not sum to 1; pass probabilities=False if they are not probabilities",
        )
    if decisions is not None:
        _require(np.isin(decisions, (0, 1)).all(), "decisions that are not True or False")
        _require(task.multilabel or (decisions.sum(axis=1) == 1).all(), "decisions without exactly one class")
        decisions = decisions.astype(bool)
    if heatmaps is not None:
        heatmaps = resample(heatmaps, LARGEST_MAP) if max(heatmaps.shape[1:]) > LARGEST_MAP else heatmaps
        heatmaps = heatmaps.astype(np.float32)
    return replace(prediction, scores=scores, decisions=decisions, heatmaps=heatmaps)


def _array(name: str, values: object, shape: tuple[int | None, ...], unit: bool) -> np.ndarray | None:
    if values is None:
        return None
    array = np.asarray(values, np.float32 if name == "heatmaps" else np.float64)
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    wanted = ", ".join("any" if side is None else str(side) for side in shape)
    _require(fits and array.size > 0, f"{name} of the wrong shape: {array.shape}, where ({wanted}) is needed")
    _require(np.isfinite(array).all(), f"{name} with NaN or infinite values")
    if unit:
        _require(
            array.min() > -ROUNDING and array.max() < 1 + ROUNDING, f"{name} outside 0..1, as probabilities"
        )
    return array.clip(0, 1) if unit else array


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise ContractError(f"predict returned {fault}")
