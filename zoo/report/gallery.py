"""The private page of each method's heat maps on the same images, and of the leader's worst errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.contract.examples import UNKNOWN, Inputs, Prediction
from zoo.harness.records import GroundTruth, Row, Run, SplitPredictions
from zoo.report.markdown import escape, table
from zoo.report.overlay import TILE, overlay, write_sheet
from zoo.report.sample_selection import PRIVATE_NOTICE, label_text, pick_examples
from zoo.storage.files import write_text
from zoo.storage.names import slug

COLUMNS = 6
SHOWN = 12
_ASSETS = "gallery"


@dataclass(frozen=True)
class _Error:
    confidence: float
    """Only its order matters."""
    part: SplitPredictions
    position: int
    class_number: int
    """The class that was wrongly chosen, or wrongly missed."""


def write_gallery(run: Run, inputs: Inputs, leader: str | None, private_folder: Path) -> Path:
    """Write gallery.md and a folder of its pictures. `inputs` is aligned with `run.truth`."""
    assets = private_folder / _ASSETS
    blocks = [f"# Gallery of {escape(run.truth.name)}", PRIVATE_NOTICE, *_heatmaps(run, inputs, assets)]
    for row in run.rows:
        if row.name == leader:
            blocks.extend(_errors(run.truth, row, inputs, assets))
    write_text(private_folder / "gallery.md", "\n\n".join(blocks) + "\n")
    return private_folder / "gallery.md"


def _test_parts(row: Row) -> list[SplitPredictions]:
    """The first seed's, by fold."""
    seed = min((trial.seed for trial in row.trials), default=None)
    return [trial.test for trial in sorted(row.trials, key=lambda trial: trial.fold) if trial.seed == seed]


def _heatmaps(run: Run, inputs: Inputs, assets: Path) -> Iterator[str]:
    truth = run.truth
    parts = {row.name: _test_parts(row)[0] for row in run.rows if row.trials}
    parts = {name: part for name, part in parts.items() if part.prediction.heatmaps is not None}
    yield "## Heat maps"
    if not parts:
        yield "No method in this run gave heat maps."
        return
    shown = _test_images(truth, inputs, np.flatnonzero(run.roles[0] == "test"))
    yield (
        "The same test images for every method, chosen without looking at any prediction. True regions are "
        "outlined in green. Heat runs from clear through red to yellow, on one scale from 0 to 1."
    )
    yield "\n".join(
        f"{number}. {escape(truth.ids[index])} ({escape(label_text(truth.classes, truth.labels[index]))})"
        for number, index in enumerate(shown, 1)
    )
    for name, part in parts.items():
        positions, file = np.searchsorted(part.indices, shown).tolist(), f"heat-{slug(name)}.jpg"
        tiles = [_tile(truth, inputs, part, position) for position in positions]
        captions = [f"{number}. {_verdict(truth, part, at)}" for number, at in enumerate(positions, 1)]
        write_sheet(assets / file, tiles, captions, COLUMNS)
        yield f"### {escape(name)}\n\n![Heat maps]({_ASSETS}/{file})"


def _test_images(truth: GroundTruth, inputs: Inputs, tested: np.ndarray) -> np.ndarray:
    """Mostly images with regions, then some without, where a map should stay dark."""
    marked = truth.regions.marked

    def choose(among: np.ndarray, count: int) -> np.ndarray:
        return among[pick_examples(truth.labels[among], marked[among], inputs.keys[among], count)]

    with_regions = choose(tested[marked[tested]], SHOWN * 2 // 3)
    return np.concatenate([with_regions, choose(tested[~marked[tested]], SHOWN - len(with_regions))])


def _errors(truth: GroundTruth, row: Row, inputs: Inputs, assets: Path) -> Iterator[str]:
    errors = [error for part in _test_parts(row) for error in _find_errors(truth, part)]
    worst = sorted(errors, key=lambda error: -error.confidence)[:SHOWN]
    yield f"## The most confident errors of {escape(row.name)}"
    if not worst:
        yield "It named no wrong class on the test data."
        return
    yield (
        "Look for wrong labels, unusual images, and heat outside the lungs. A method gives one map for an "
        "image, and it shows evidence of disease: where a healthy class was predicted, it is faint."
    )
    tiles = [_tile(truth, inputs, error.part, error.position) for error in worst]
    captions = [f"{n}. {_verdict(truth, error.part, error.position)}" for n, error in enumerate(worst, 1)]
    write_sheet(assets / "errors.jpg", tiles, captions, COLUMNS)
    yield f"![Errors]({_ASSETS}/errors.jpg)"
    rows = [(number, *map(escape, _error_cells(truth, error))) for number, error in enumerate(worst, 1)]
    yield table(("", "Sample", "Truth", "Predicted", "Score"), rows)


def _find_errors(truth: GroundTruth, part: SplitPredictions) -> list[_Error]:
    decisions, labels = part.prediction.decisions, truth.labels[part.indices]
    if decisions is None:
        return []
    wrong = (labels != UNKNOWN) & (decisions != (labels == 1))
    if not truth.multilabel:
        wrong &= decisions
    confidence = np.where(wrong, _confidence(part.prediction, decisions), -np.inf)
    return [
        _Error(float(confidence[position].max()), part, position, int(confidence[position].argmax()))
        for position in np.flatnonzero(wrong.any(axis=1)).tolist()
    ]


def _confidence(prediction: Prediction, decisions: np.ndarray) -> np.ndarray:
    """How strongly each score backs its decision."""
    if prediction.scores is None:
        return np.zeros(decisions.shape)
    undecided = 0.5 if prediction.probabilities else np.median(prediction.scores, axis=0)
    return np.where(decisions, 1, -1) * (prediction.scores - undecided)


def _error_cells(truth: GroundTruth, error: _Error) -> tuple[str, ...]:
    index, prediction = error.part.indices[error.position], error.part.prediction
    assert prediction.decisions is not None
    score = "n/a"
    if prediction.scores is not None:
        score = (
            f"{truth.classes[error.class_number]} {prediction.scores[error.position, error.class_number]:.3f}"
        )
    predicted = label_text(truth.classes, prediction.decisions[error.position])
    return truth.ids[index], label_text(truth.classes, truth.labels[index]), predicted, score


def _verdict(truth: GroundTruth, part: SplitPredictions, position: int) -> str:
    """The true label, and the predicted one where it differs."""
    actual = label_text(truth.classes, truth.labels[part.indices[position]])
    if part.prediction.decisions is None:
        return actual
    predicted = label_text(truth.classes, part.prediction.decisions[position])
    return actual if predicted == actual else f"{actual} as {predicted}"


def _tile(truth: GroundTruth, inputs: Inputs, part: SplitPredictions, position: int) -> Image.Image:
    index, heatmaps = part.indices[position], part.prediction.heatmaps
    heatmap = None if heatmaps is None else heatmaps[position]
    return overlay(inputs.images(np.array([index]))[0], heatmap, truth.regions.union(index), TILE)
