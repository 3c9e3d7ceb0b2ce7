"""The board's pictures. They show aggregates only."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from zoo.report.plots import curves, summaries
from zoo.report.plots.canvas import STYLE
from zoo.report.results import Results
from zoo.storage.files import replacing

_PLOTS = {
    "intervals": (summaries.intervals, "Each row's score and its 95% interval"),
    "confusion": (summaries.confusion, "Confusion matrices"),
    "roc": (curves.roc, "ROC curves"),
    "precision-recall": (curves.precision_recall, "Precision-recall curves"),
    "reliability": (curves.reliability_curves, "Predicted probability against observed frequency"),
    "net-benefit": (curves.decision_curves, "Net benefit at each risk threshold"),
    "cost": (summaries.cost, "Score against FLOPs"),
    "learning": (curves.learning, "Learning curves"),
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save within this."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def figures(results: Results) -> Iterator[tuple[str, str, Figure | None]]:
    """Each plot's name, its caption, and its figure if it has something to show."""
    return ((name, caption, draw(results)) for name, (draw, caption) in _PLOTS.items())


def save(figure: Figure, target: Path) -> None:
    """With no date or other metadata, so that the same plot gives the same bytes."""
    keys = ("Creator", "Producer", "CreationDate") if target.suffix == ".pdf" else ("Software",)
    with replacing(target) as draft:
        figure.savefig(draft, metadata=dict.fromkeys(keys))


def write_plots(results: Results, folder: Path) -> dict[str, str]:
    """Write NAME.png for each plot that has something to show, and return their captions by name."""
    captions = {}
    with styled():
        for name, caption, figure in figures(results):
            if figure is None:
                (folder / f"{name}.png").unlink(missing_ok=True)
            else:
                save(figure, folder / f"{name}.png")
                captions[name] = caption
    return captions
