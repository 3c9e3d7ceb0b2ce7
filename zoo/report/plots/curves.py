"""Plots with a line for each row: the first seed's, over all its folds."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from zoo.contract.examples import UNKNOWN
from zoo.report.cells import TITLES, number, score_cell
from zoo.report.plots.canvas import COLOURS, GREY, MOST_PANELS, label, name_axes, panels, width_of
from zoo.report.results import Results
from zoo.report.row_result import RowResult
from zoo.scoring.calibration import calibration_curve, net_benefit
from zoo.scoring.thresholds import sweep

_FEWEST_IN_BIN = 20
_MOST_BINS = 10
_RARE = 0.2
_STEPS = np.linspace(0, 1, 501)


@dataclass(frozen=True)
class _Line:
    row: RowResult
    scores: np.ndarray
    probabilities: bool
    colour: str
    dashes: Literal["-", "--"] = "-"

    def legend(self, area: str | None) -> str:
        if area is None:
            return label(self.row.name)
        score = score_cell(area, self.row.metrics[area])
        return f"{label(self.row.name)}: {score.text}" + (score.detail and f" ({score.detail})")


@dataclass(frozen=True)
class _Outcomes:
    """One class's known labels, and each line's scores for them."""

    present: np.ndarray
    folds: np.ndarray
    scores: Sequence[tuple[_Line, np.ndarray]]

    def sweeps(self, line: _Line, scores: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """True and false positives at each threshold, in each fold that has both."""
        # A received model is the same in every fold.
        folds = np.ones_like(self.folds) if line.row.record.pretrained else self.folds
        for fold in np.unique(folds):
            _, true, false = sweep(self.present[folds == fold], scores[folds == fold])
            if true[-1] and false[-1]:
                yield true, false


def roc(results: Results) -> Figure | None:
    def sensitivity(true: np.ndarray, false: np.ndarray) -> np.ndarray:
        return np.interp(_STEPS, np.r_[0, false / false[-1]], np.r_[0, true / true[-1]])

    def draw(axes: Axes, outcomes: _Outcomes) -> None:
        for line, scores in outcomes.scores:
            if folds := [sensitivity(*each) for each in outcomes.sweeps(line, scores)]:
                axes.plot(np.r_[0, _STEPS], np.r_[0, np.mean(folds, axis=0)], line.dashes, color=line.colour)
        _unit_square(axes, "1 - specificity", "Sensitivity")

    return _by_class(results, _lines(results), draw, _over_folds(results), "auroc")


def precision_recall(results: Results) -> Figure | None:
    def precision(true: np.ndarray, false: np.ndarray) -> np.ndarray:
        # Where each recall is first reached, so that the area under the line is the average precision.
        return (true / (true + false))[np.searchsorted(true / true[-1], _STEPS[1:])]

    def draw(axes: Axes, outcomes: _Outcomes) -> None:
        for line, scores in outcomes.scores:
            if folds := [precision(*each) for each in outcomes.sweeps(line, scores)]:
                axes.plot(_STEPS[1:], np.mean(folds, axis=0), line.dashes, color=line.colour)
        _unit_square(axes, "Recall", "Precision")

    return _by_class(results, _lines(results), draw, _over_folds(results), "aupr")


def reliability_curves(results: Results) -> Figure | None:
    def draw(axes: Axes, outcomes: _Outcomes) -> None:
        bins, top = int(np.clip(len(outcomes.present) // _FEWEST_IN_BIN, 1, _MOST_BINS)), 0.01
        for line, risks in outcomes.scores:
            points = calibration_curve(outcomes.present, risks, bins)
            axes.plot(*points, "o-", color=line.colour, markersize=3)
            top = max(top, float(np.max(points)))
        axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.8)
        axes.set(xlim=(-0.02 * top, 1.05 * top), ylim=(-0.02 * top, 1.05 * top))
        axes.locator_params(nbins=4)
        name_axes(axes, "Predicted risk", "Observed share")

    return _by_class(results, _risk_lines(results), draw, "Bins of equal count")


def decision_curves(results: Results) -> Figure | None:
    def draw(axes: Axes, outcomes: _Outcomes) -> None:
        # Nobody would wait for a risk far above the prevalence before acting.
        prevalence = outcomes.present.mean()
        thresholds = np.linspace(0, min(10 * prevalence, 0.9), 46)[1:]
        everyone = net_benefit(outcomes.present, np.ones(len(outcomes.present)), thresholds).mean(axis=0)
        axes.plot(thresholds, everyone, ":", thresholds, 0 * thresholds, ":", color=GREY, linewidth=1)
        for line, risks in outcomes.scores:
            axes.plot(
                thresholds, net_benefit(outcomes.present, risks, thresholds).mean(axis=0), color=line.colour
            )
        axes.set(xlim=(0, thresholds[-1]), ylim=(-0.2 * prevalence, 1.05 * prevalence))
        axes.locator_params(nbins=4)
        name_axes(axes, "Risk threshold", "Net benefit", left=0.52)

    return _by_class(results, _risk_lines(results), draw, "Dotted: treating all, and treating none")


def learning(results: Results) -> Figure | None:
    methods = [row for row in results.scored if not row.record.control]
    histories = [(row.name, row.record.trials[0].history) for row in methods if row.record.trials[0].history]
    if not (histories := histories[:MOST_PANELS]):
        return None
    title = "First trial's loss: training in blue, validation in orange; the kept epoch is shaded"
    right = 2.6 if len(histories) == 1 else 0.2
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
        for step in np.flatnonzero([epoch.chosen for epoch in history]):
            axes.axvline(step + first, color=GREY, linewidth=6, alpha=0.25)
        for start in starts:
            axes.axvline(start + first - 0.5, color=GREY, linewidth=0.8, linestyle=":")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.set_title(label(name))
        name_axes(axes, "Epoch, through all stages" if len(starts) else "Epoch", "Loss", left=0.52)
    return figure


def _lines(results: Results) -> list[_Line]:
    """The best methods that have scores, and the best control."""
    scored = [(row, row.predictions.scores) for row in results.scored if row.predictions.scores is not None]
    methods = [(row, scores) for row, scores in scored if not row.record.control]
    lines = [
        _Line(row, scores, row.predictions.probabilities, colour)
        for (row, scores), colour in zip(methods, COLOURS, strict=False)
    ]
    controls = [(row, scores) for row, scores in scored if row.name == results.best_control]
    return lines + [_Line(row, scores, False, GREY, "--") for row, scores in controls]


def _risk_lines(results: Results) -> list[_Line]:
    return [line for line in _lines(results) if line.probabilities]


def _over_folds(results: Results) -> str:
    return "" if results.labels.folds is None else "Mean over the folds"


def _by_class(
    results: Results,
    lines: Sequence[_Line],
    draw: Callable[[Axes, _Outcomes], None],
    title: str,
    area: str | None = None,
) -> Figure | None:
    """A panel for the positive class, or else for each of the commonest classes."""
    labels = results.labels.values
    folds = np.ones(len(labels)) if results.labels.folds is None else results.labels.folds
    positives = (labels == 1).sum(axis=0) * (labels == 0).any(axis=0)
    shown = sorted(index for index in np.argsort(-positives, kind="stable")[:MOST_PANELS] if positives[index])
    shown = [index for index in shown if results.labels.positive in (None, index)]
    if not lines or not shown:
        return None
    if np.count_nonzero(positives) > MOST_PANELS:
        title = f"The {MOST_PANELS} commonest classes. {title}"
    side = 2.8 if len(shown) == 1 else 2.0
    names = [line.legend(area) for line in lines]
    heading = f"{'' if results.positive else 'Macro '}{TITLES[area]} (95% interval)" if area else ""
    # Beside three panels, a legend would make the figure too wide to read on a page.
    right, foot = width_of([*names, heading]) + 0.7, 0.0
    across = 2 if len(shown) > 2 and right < 4.1 else 1
    if len(shown) > 2:
        right, foot = 0.2, 0.35 + 0.19 * math.ceil(len(names) / across)
    figure, all_axes = panels(len(shown), (side, side), left=0.75, right=right, foot=foot, title=title)
    for axes, index in zip(all_axes, shown, strict=True):
        known = labels[:, index] != UNKNOWN
        scores = [(line, line.scores[known, index].astype(float)) for line in reversed(lines)]
        draw(axes, _Outcomes(labels[known, index] == 1, folds[known], scores))
        axes.set_title(label(results.classes[index], 26))
        if area and not results.positive:
            is_low = area == "aupr" and (labels[known, index] == 1).mean() < _RARE
            _class_areas(axes, lines, results.classes[index], area, is_low)
    _legend(all_axes[:4][-1], lines, names, heading, foot, across)
    return figure


def _unit_square(axes: Axes, x: str, y: str) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    name_axes(axes, x, y, left=0.36)


def _class_areas(axes: Axes, lines: Sequence[_Line], name: str, area: str, curves_are_low: bool) -> None:
    """Each line's area for this class, in its colour, in the corner that curves seldom reach."""
    x = 0.82 if area == "auroc" or curves_are_low else 0.04
    top = 0.93 if curves_are_low else 0.065 * len(lines) - 0.03
    for at, line in enumerate(lines):
        text = number(area, line.row.per_class[name][area].value)
        axes.text(x, top - 0.065 * at, text, color=line.colour, size=7.5, transform=axes.transAxes)


def _legend(
    axes: Axes, lines: Sequence[_Line], names: Sequence[str], heading: str, foot: float, across: int
) -> None:
    """Beside the axes, or at the figure's foot if that has a height."""
    marks = [Line2D([], [], color=line.colour, linestyle=line.dashes) for line in lines]
    legend = axes.legend(
        marks,
        ["name"] * len(lines),
        title=heading,
        alignment="left",
        loc="upper left",
        ncols=across,
        bbox_to_anchor=(0.2, foot) if foot else (1.02, 1),
        bbox_transform=axes.figure.dpi_scale_trans if foot else axes.transAxes,
    )
    # Set afterwards, because older matplotlib hides a label that starts with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
