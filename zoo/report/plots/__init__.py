"""The board's pictures. They show aggregates only."""

import warnings
from pathlib import Path

import matplotlib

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


def write_plots(results: Results, folder: Path) -> dict[str, str]:
    """Write NAME.png for each plot that has something to show, and return their captions by name."""
    captions = {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name, (draw, caption) in _PLOTS.items():
            target = folder / f"{name}.png"
            if (figure := draw(results)) is None:
                target.unlink(missing_ok=True)
                continue
            with replacing(target) as draft:
                figure.savefig(draft, metadata={"Software": None})
            captions[name] = caption
    return captions
