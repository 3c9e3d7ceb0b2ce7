"""PRT in five folds at five shares of the positive training images, with a plot of score against share.

python benchmark/prt_imbalance.py COVID_CT_FOLDER --pool UNLABELLED_CT --out runs/prt

The data, the shares and the backbones are our choice: we did not have the paper's experiments.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import zoo

SUITE = Path(__file__).parent / "suites" / "prt-covid-ct.toml"
BACKBONES = ("resnet50.a1_in1k", "densenet201.tv_in1k", "vgg16.tv_in1k")
PERCENTS = (10, 25, 50, 75, 100)
UNUSED_VALIDATION = {"checkpoint": "last", "ridge_search": False, "probe": False}
"""Validation keeps all its positives, more than training has at 10%, so it must choose nothing."""
METRICS = {"auroc": "AU-ROC", "balanced_accuracy": "Balanced accuracy"}


def run(data: Path, out: Path, positive: str, percents: Sequence[int] = PERCENTS, **options: Any) -> Path:
    """Each share is a run of its own under `out`. The test folds are the same in all."""
    options["set"] = {**UNUSED_VALIDATION, **options.get("set", {})}
    boards = {
        percent: zoo.bench(
            data, out=out / f"share-{percent}", suite=SUITE, train_share={positive: percent / 100}, **options
        )
        for percent in percents
    }
    plot(boards, positive).savefig(out / "imbalance.png", dpi=150)
    return out / "imbalance.png"


def plot(boards: Mapping[int, Any], positive: str) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    names = sorted({row.name for board in boards.values() for row in board.scored if not row.record.control})
    for axes, (metric, title) in zip(figure.subplots(1, len(METRICS)), METRICS.items(), strict=True):
        for name in names:
            scores = {
                percent: board[name].metrics[metric]
                for percent, board in boards.items()
                if board[name].status == "ok"
            }
            values, lows, highs = zip(
                *((each.value, each.low, each.high) for each in scores.values()), strict=True
            )
            axes.plot(list(scores), values, marker="o", label=name)
            axes.fill_between(list(scores), lows, highs, alpha=0.1)
        axes.set(xlabel=f"{positive} training images kept (%)", ylabel=f"{title}, with 95% interval")
    axes.legend()
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--pool", type=Path, help="unlabelled images")
    parser.add_argument("--out", type=Path, default=Path("runs/prt"))
    parser.add_argument("--positive", default="COVID", help="the class to thin")
    parser.add_argument("--recipe", choices=["fast", "paper"])
    parser.add_argument("--backbone", nargs="+", default=BACKBONES, help="timm names; a plot for each")
    options = vars(parser.parse_args())
    out = options.pop("out")
    for backbone in options.pop("backbone"):
        print(run(out=out / backbone.replace("/", "-"), set={"backbone": backbone}, **options))
