"""The card that travels with a saved model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from zoo.harness.model import MODEL_FILE, ModelInfo
from zoo.harness.stored import read_json
from zoo.report.cells import TITLES
from zoo.report.markdown import bullets, escape, table
from zoo.report.results import Results
from zoo.report.row_result import RowResult
from zoo.scoring.classification import AREAS, DIAGNOSTIC
from zoo.storage.files import write_text

NOT_A_DEVICE = "Research software, not a medical device: never use its output to diagnose or treat anyone."
METRICS = (*AREAS, *DIAGNOSTIC, "accuracy", "balanced_accuracy", "f1")


def write_card(results: Results, name: str, folder: Path) -> None:
    row, run, info = results[name], results.run, read_json(folder / MODEL_FILE, ModelInfo)
    size, trained_on = info.settings["size"], np.count_nonzero(run.roles[0] == "train")
    facts = [
        f"Method: {info.method}, {row.record.recipe} recipe. Initial weights: {row.record.weights}.",
        f"Trained on {trained_on:,} {'scans' if info.scans else 'images'} of {run.truth.name}. {run.credit}",
        f"{'Labels' if info.task.multilabel else 'Classes'}: {', '.join(info.task.classes)}.",
        *_first_trial(row, results.positive),
        f"Input: grey, stretched to {size} x {size}; CT is shown in the window '{info.window}'.",
        "This model holds training images, or features of single ones. Treat it as patient data."
        if info.keeps_training_data
        else "This model holds fitted parameters only: no training image, and no features of a single one.",
        *row.notes,
    ]
    scores = [
        [TITLES[key], *(f"{number:.3f}" for number in (each.value, each.low, each.high))]
        for key in METRICS
        if (each := row.metrics[key]).value is not None
    ]
    pooled = (
        " These cover every fold and seed; this model is the first." if len(row.record.trials) > 1 else ""
    )
    blocks = [
        f"# Model card: {escape(name)}",
        *(f"> **{escape(warning)}**" for warning in (NOT_A_DEVICE, *run.warnings)),
        bullets(map(escape, facts)),
        "## Test scores",
        f"With 95% intervals. They say nothing of other hospitals' images.{pooled}",
        table(["Metric", "Value", "Low", "High"], scores, "lr"),
        *(["## Cautions", bullets(map(escape, results.findings))] if results.findings else []),
        "## Use",
        "```\nzoo predict THIS_FOLDER IMAGE_OR_FOLDER\n```",
        f"The method must be installed, or named with `--plugin`. `{MODEL_FILE}` has every setting.",
    ]
    write_text(folder / "README.md", "\n\n".join(blocks) + "\n")


def _first_trial(row: RowResult, positive: str | None) -> Iterator[str]:
    """Of the trial whose model is kept."""
    trial = min(row.record.trials, key=lambda trial: (trial.fold, trial.seed))
    if trial.threshold is not None:
        yield f"It calls {positive} from a score of {trial.threshold:.3g}: {trial.threshold_rule}."
    if trial.versions:
        yield f"Trained with {', '.join(f'{name} {version}' for name, version in trial.versions.items())}."
