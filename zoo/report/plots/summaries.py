"""Plots with one mark or one panel for each row."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from zoo.report.cells import TITLES, count
from zoo.report.plots.canvas import COLOURS, GREY, MOST_PANELS, label, name_axes, panels, width_of
from zoo.report.results import Results
from zoo.report.row_result import RowResult
from zoo.report.score_tables import with_metric

_KINDS = {
    "leader, or tied with it": COLOURS[0],
    "behind": COLOURS[1],
    "not above chance": COLOURS[6],
    "control": GREY,
}
_LABEL_INCHES = (0.17, 0.12)
_MOST_CLASSES = 30
"""A confusion matrix with more cannot be read."""


def intervals(results: Results) -> Figure | None:
    metric = results.run.options.rank_by
    if not (rows := with_metric(results, metric)):
        return None
    names, colours = [label(row.name) for row in rows], [_KINDS[_kind(row)] for row in rows]
    value, low, high = _estimates(rows, metric)
    figure, (axes,) = panels(1, (5.5, 0.26 * len(rows) + 0.1), left=width_of(names) + 0.25)
    axes.hlines(range(len(rows)), low, high, colours)
    axes.scatter(value, range(len(rows)), 22, colours)
    if results.best_control:
        axes.axvline(
            results[results.best_control].draws[metric].value, color=GREY, linewidth=0.8, linestyle=":"
        )
    axes.set_yticks(range(len(rows)), names)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    name_axes(axes, f"{TITLES[metric]}, with its 95% interval", "")
    kinds = list(dict.fromkeys(map(_kind, rows)))
    marks = [Line2D([], [], color=_KINDS[kind], marker="o", markersize=4) for kind in kinds]
    axes.legend(marks, kinds, loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0)
    return figure


def cost(results: Results) -> Figure | None:
    metric = results.run.options.rank_by
    rows = [row for row in results.rows if row.rank and row.macs]
    if not rows:
        return None
    macs, (value, low, high) = np.array([row.macs for row in rows], float), _estimates(rows, metric)
    # Marks carry the row's number, because the names of close rows would overlap.
    names = [f"{row.rank}  {label(row.name)}" for row in rows]
    height = max(2.8, 0.19 * len(rows))
    figure, (axes,) = panels(1, (4.6, height), left=0.75, right=width_of(names) + 0.3)
    colours = [_KINDS[_kind(row)] for row in rows]
    axes.vlines(macs, low, high, colours, linewidth=0.8)
    axes.scatter(macs, value, 22, colours)
    axes.text(1.04, 1, "\n".join(names), transform=axes.transAxes, va="top", linespacing=1.45)
    axes.set(xscale="log", xlim=(macs.min() / 2.5, macs.max() * 2.5))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if macs.max() < 50 * macs.min() else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: count(round(x))))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.autoscale_view(scalex=False)
    inches = axes.transData.transform(np.column_stack([macs, value])) / figure.dpi
    for crowd in crowds(inches):
        numbers = ", ".join(str(rows[at].rank) for at in crowd)
        axes.annotate(numbers, (macs[crowd].max(), value[crowd].max()), (4, 2), textcoords="offset points")
    name_axes(axes, "FLOPs (MACs) for one sample", TITLES[metric], left=0.55)
    return figure


def crowds(inches: np.ndarray) -> list[list[int]]:
    """The indices of marks so close that they must share one label."""
    found: list[list[int]] = []
    for at, place in enumerate(inches):
        near = (crowd for crowd in found if (abs(inches[crowd] - place) < _LABEL_INCHES).all(axis=1).any())
        if crowd := next(near, None):
            crowd.append(at)
        else:
            found.append([at])
    return found


def confusion(results: Results) -> Figure | None:
    rows = [row for row in results.scored if not row.record.control][:MOST_PANELS]
    calls = [(row.name, row.predictions.decisions) for row in rows if row.predictions.decisions is not None]
    classes = len(results.classes)
    if results.run.truth.multilabel or not calls or classes > _MOST_CLASSES:
        return None
    truth = (results.labels.values == 1).astype(float)
    names = [label(name, 18) for name in results.classes]
    side, room = max(1.6, 0.24 * classes), width_of(names)
    calls = calls[: MOST_PANELS if classes <= 8 else 4]
    figure, all_axes = panels(
        len(calls),
        (side, side),
        left=room + 0.5,
        below=0.72 * room + 0.5,
        right=0.5,
        across=3 if classes <= 8 else 2,
        title="First seed; shaded by share of the true class",
    )
    for axes, (name, decisions) in zip(all_axes, calls, strict=True):
        counts = truth.T @ decisions
        shares = counts / truth.sum(axis=0).clip(1)[:, None]
        edges = np.arange(classes + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)  # An image would be no vector.
        axes.invert_yaxis()
        for y, x in np.argwhere(counts):
            colour, size = "white" if shares[y, x] > 0.55 else "black", 9 if classes <= 5 else 6
            axes.text(x, y, count(int(counts[y, x])), ha="center", va="center", color=colour, size=size)
        axes.set_xticks(range(classes), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(classes), names)
        axes.set_title(label(name, 26))
        name_axes(axes, "Predicted", "True", room + 0.2, 0.72 * room + 0.25)
    return figure


def _kind(row: RowResult) -> str:
    if row.record.control:
        return "control"
    return (
        "leader, or tied with it" if row.stands_out else "behind" if row.above_chance else "not above chance"
    )


def _estimates(rows: list[RowResult], metric: str) -> np.ndarray:
    return np.array([(each.value, each.low, each.high) for each in (row.metrics[metric] for row in rows)]).T
