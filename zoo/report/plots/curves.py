"""Plots with a line for each row: the first seed's, with its folds pooled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from zoo.contract.examples import UNKNOWN
from zoo.report.plots.canvas import COLOURS, GREY, MOST_PANELS, label, name_axes, panels, width_of
from zoo.report.results import Results
from zoo.scoring.calibration import reliability, top_label
from zoo.scoring.thresholds import sweep

_FEWEST_IN_BIN = 5


@dataclass(frozen=True)
class _Line:
    name: str
    scores: np.ndarray
    probabilities: bool
    colour: str
    dashes: Literal["-", "--"] = "-"


def roc(results: Results) -> Figure | None:
    def draw(axes: Axes, line: _Line, true: np.ndarray, false: np.ndarray) -> None:
        axes.plot(np.r_[0, false / false[-1]], np.r_[0, true / true[-1]], line.dashes, color=line.colour)

    return _by_class(results, draw, "1 - specificity", "Sensitivity")


def precision_recall(results: Results) -> Figure | None:
    def draw(axes: Axes, line: _Line, true: np.ndarray, false: np.ndarray) -> None:
        # Steps, so that the area under the line is the average precision.
        precision = true / (true + false)
        points = np.r_[0, true / true[-1]], np.r_[precision[0], precision]
        axes.plot(*points, line.dashes, color=line.colour, drawstyle="steps-pre")

    return _by_class(results, draw, "Recall", "Precision")


def reliability_curves(results: Results) -> Figure | None:
    if not (lines := [line for line in _lines(results) if line.probabilities and line.colour != GREY]):
        return None
    labels, multilabel = results.run.truth.labels[results.tested], results.run.truth.multilabel
    title = f"First seed; bins of {_FEWEST_IN_BIN} or more samples"
    figure, (axes,) = panels(1, (2.8, 2.8), right=_legend_width(lines), title=title)
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.8)
    for line in lines:
        if multilabel:
            chance, frequency, sizes = reliability(labels[labels != UNKNOWN], line.scores[labels != UNKNOWN])
        else:
            chance, frequency, sizes = reliability(*top_label(labels, line.scores))
        shown = sizes >= _FEWEST_IN_BIN
        axes.plot(chance[shown], frequency[shown], "o-", color=line.colour, markersize=3)
    names = ("Probability, all labels pooled", "Share present")
    _unit_square(axes, *(names if multilabel else ("Probability of the predicted class", "Share right")))
    _legend(axes, lines)
    return figure


def learning(results: Results) -> Figure | None:
    methods = [row for row in results.scored if not row.record.control]
    histories = [(row.name, row.record.trials[0].history) for row in methods if row.record.trials[0].history]
    if not (histories := histories[:MOST_PANELS]):
        return None
    title = "Loss in the first trial: training in blue, validation in orange"
    right = 1.6 if len(histories) == 1 else 0.2
    figure, all_axes = panels(len(histories), (2.2, 1.6), left=0.75, right=right, title=title)
    for axes, (name, history) in zip(all_axes, histories, strict=True):
        stages = np.array([epoch.stage for epoch in history])
        starts = np.flatnonzero(stages[1:] != stages[:-1]) + 1
        losses = np.array([(epoch.train_loss, epoch.val_loss) for epoch in history], float)
        first = history[0].number  # A linear probe's start is epoch 0.
        # Stages have different losses, so their lines are not joined.
        for steps in np.split(np.arange(len(history)), starts):
            for loss, colour in zip(losses[steps].T, COLOURS, strict=False):
                axes.plot(steps + first, loss, "o-", color=colour, markersize=2.5)
        for start in starts:
            axes.axvline(start + first - 0.5, color=GREY, linewidth=0.8, linestyle=":")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.set_title(label(name))
        name_axes(axes, "Epoch, through all stages" if len(starts) else "Epoch", "Loss", left=0.52)
    return figure


def _lines(results: Results) -> list[_Line]:
    """The best methods that have scores, and the best control."""
    scored = [(row, row.answers.scores) for row in results.scored if row.answers.scores is not None]
    methods = [(row, scores) for row, scores in scored if not row.record.control]
    lines = [
        _Line(label(row.name), scores, row.answers.probabilities, colour)
        for (row, scores), colour in zip(methods, COLOURS, strict=False)
    ]
    controls = [(row, scores) for row, scores in scored if row.name == results.best_control]
    return lines + [_Line(label(row.name), scores, False, GREY, "--") for row, scores in controls]


def _by_class(
    results: Results, draw: Callable[[Axes, _Line, np.ndarray, np.ndarray], None], x: str, y: str
) -> Figure | None:
    labels, lines = results.run.truth.labels[results.tested], _lines(results)
    positives = (labels == 1).sum(axis=0) * (labels == 0).any(axis=0)
    shown = sorted(index for index in np.argsort(-positives, kind="stable")[:MOST_PANELS] if positives[index])
    shown = [index for index in shown if results.positive in (None, results.classes[index])]
    if not lines or not shown:
        return None
    title = f"The {MOST_PANELS} commonest classes" if np.count_nonzero(positives) > MOST_PANELS else ""
    side = 2.8 if len(shown) == 1 else 2.0
    figure, all_axes = panels(len(shown), (side, side), right=_legend_width(lines), title=title)
    for axes, index in zip(all_axes, shown, strict=True):
        known = labels[:, index] != UNKNOWN
        for line in reversed(lines):
            draw(axes, line, *sweep(labels[known, index] == 1, line.scores[known, index].astype(float))[1:])
        axes.set_title(label(results.classes[index], 26))
        _unit_square(axes, x, y)
    _legend(all_axes[:4][-1], lines)
    return figure


def _unit_square(axes: Axes, x: str, y: str) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    name_axes(axes, x, y, left=0.36)


def _legend_width(lines: Sequence[_Line]) -> float:
    return width_of([line.name for line in lines]) + 0.7


def _legend(axes: Axes, lines: Sequence[_Line]) -> None:
    marks = [Line2D([], [], color=line.colour, linestyle=line.dashes) for line in lines]
    legend = axes.legend(marks, ["name"] * len(lines), loc="upper left", bbox_to_anchor=(1.02, 1))
    # Set afterwards, because older matplotlib hides a label that starts with an underscore.
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_text(line.name)
