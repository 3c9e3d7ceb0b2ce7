"""What the plots share. Margins are set in inches, because a layout engine draws every figure twice."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from zoo.report.markdown import one_line

STYLE: Any = {
    # A name with two dollar signs is no formula.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.dpi": 110,
    "savefig.dpi": "figure",
    "savefig.bbox": "standard",
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "legend.frameon": False,
    "lines.linewidth": 1.4,
}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#7b3294")
"""Distinct to colour-blind readers. A plot draws at most this many methods' curves."""
GREY = "#8c8c8c"
MOST_PANELS = 16
_LETTER = 0.075
"""A generous width of one letter, in inches."""


def label(text: str, longest: int = 32) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    text = one_line(text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"


def width_of(labels: Sequence[str]) -> float:
    return _LETTER * max(map(len, labels), default=0)


def panels(
    count: int,
    size: tuple[float, float] = (2.3, 2.2),
    *,
    left: float = 0.6,
    below: float = 0.5,
    right: float = 0.2,
    foot: float = 0.0,
    across: int = 4,
    title: str = "",
) -> tuple[Figure, list[Axes]]:
    """Axes of `size`, each with room on its `left` and `below`; `right` and `foot` are the figure's own."""
    columns = min(count, across)
    rows, top = -(-count // columns), 0.3 if title else 0.0
    step_x, step_y = left + size[0], 0.3 + size[1] + below
    width, height = columns * step_x + right, rows * step_y + top + foot
    figure = Figure(figsize=(width, height))
    FigureCanvasAgg(figure)
    if title:
        figure.text(0.1 / width, 1 - 0.1 / height, title, va="top", color="#555555")
    corners = [
        (left + at % columns * step_x, foot + below + (rows - 1 - at // columns) * step_y)
        for at in range(count)
    ]
    return figure, [
        figure.add_axes((x / width, y / height, size[0] / width, size[1] / height)) for x, y in corners
    ]


def name_axes(axes: Axes, x: str, y: str, left: float = 0.42, below: float = 0.27) -> None:
    """At fixed distances in inches, which spares matplotlib from measuring every tick."""
    width, height = np.divide(axes.bbox.size, axes.figure.dpi)
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_label_coords(0.5, -below / height)
    axes.yaxis.set_label_coords(-left / width, 0.5)
