"""What the rows' scores reveal: shortcuts, classes that are never called, and maps that point nowhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from zoo.report.findings import FEW_PATIENTS, some
from zoo.report.row_result import RowResult
from zoo.scoring.classification import ScoredLabels
from zoo.scoring.comparisons import is_nearly_perfect

_HARDLY_EVER = 0.05
"""A recall."""


@dataclass(frozen=True)
class _Shortcut:
    """When a control's AU-ROC is worth a finding, and what to say."""

    least_value: float
    least_low: float
    """The interval must start above this, so that a small test set raises no alarm by luck."""
    subject: str
    advice: str


_SHORTCUTS = {
    "control-border": _Shortcut(
        0.65,
        0.55,
        "The image border alone",
        "The classes differ outside the lungs, so a method can score without seeing disease. "
        "Compare methods with this control, not with chance, and confirm them with --external.",
    ),
    "control-metadata": _Shortcut(
        0.65,
        0.55,
        "Metadata alone (image size, file type, colour mode, view and source), with no pixels,",
        "The classes were collected or saved differently, and that leaves traces in the pixels. "
        "Compare methods with this control, not with chance, and draw every class from the same sources.",
    ),
    # A thumbnail shows some real disease, so only a very high score is suspect.
    "control-nearest": _Shortcut(
        0.9,
        0.8,
        "The label of the nearest training thumbnail",
        "Test images have close look-alikes in training, as when patients recur without an id or each "
        "class has its own scanner. Check the patient ids, and confirm the ranking with --external.",
    ),
}


def row_findings(rows: Sequence[RowResult], labels: ScoredLabels, classes: Sequence[str]) -> tuple[str, ...]:
    methods = [row for row in rows if not row.record.control]
    first, *shortcuts = list(_shortcuts(rows, labels.patients)) or [""]
    first = " ".join(filter(None, (first, *_chest_followers(methods))))
    return (
        *filter(None, (first, *shortcuts)),
        *_folds_of_one_class(labels),
        *_uncalled_classes(methods, labels, classes),
        *_aimless_maps(methods),
    )


def _shortcuts(rows: Sequence[RowResult], patients: int) -> Iterator[str]:
    controls = {row.method: row for row in rows if row.record.control}
    majority = (
        controls["control-majority"].metrics["accuracy"].value if "control-majority" in controls else None
    )
    for name, shortcut in _SHORTCUTS.items():
        if name not in controls or not (auroc := controls[name].draws.get("auroc")):
            continue
        low, accuracy = controls[name].metrics["auroc"].low or 0, controls[name].metrics["accuracy"].value
        is_high = auroc.value >= shortcut.least_value and low >= shortcut.least_low
        if not (is_high or is_nearly_perfect(auroc, patients)):
            continue
        scores = f"AU-ROC {auroc.value:.3f} (chance is 0.5)"
        # With rare classes even a high accuracy says nothing, so it is given only beside the majority's.
        if accuracy and majority and accuracy > majority:
            scores += f" and {accuracy:.1%} accuracy (the majority class gives {majority:.1%})"
        yield f"{shortcut.subject} gives {scores}. {shortcut.advice}"


def _chest_followers(methods: Sequence[RowResult]) -> Iterator[str]:
    if names := [
        row.name
        for row in methods
        if (row.metrics["follows_chest"].low or 0) > (row.metrics["follows_lungs"].high or 1)
    ]:
        yield (
            "Given one class's lungs in another's chest, these name the chest's class more often than the "
            f"lungs': {some(names)}. To train without the chest, add --set sees=lungs, or -m dino-lungs."
        )


def _folds_of_one_class(labels: ScoredLabels) -> Iterator[str]:
    if labels.folds is None:
        return
    parts = [labels.values[labels.folds == fold] for fold in set(labels.folds.tolist())]
    if lacking := sum(not ((part == 1).any(axis=0) & (part == 0).any(axis=0)).any() for part in parts):
        yield (
            f"In {lacking} of the {len(parts)} folds all test samples have the same label, so AU-ROC and "
            "AU-PR leave those folds out. Scores of decisions cover all: see --rank-by balanced_accuracy."
        )


def _uncalled_classes(
    methods: Sequence[RowResult], labels: ScoredLabels, classes: Sequence[str]
) -> Iterator[str]:
    patients = labels.resamples.patients(labels.values == 1)
    common = [name for name, count in zip(classes, patients, strict=True) if count >= FEW_PATIENTS]
    missed = [
        f"{row.name} ({some(names)})"
        for row in methods
        if (names := [name for name in common if _hardly_ever(row.per_class[name]["recall"].value)])
    ]
    if missed:
        yield (
            f"Some rows find under {_HARDLY_EVER:.0%} of a class: {some(missed)}. Whatever their AU-ROC, "
            "their decisions are of no use for that class."
        )


def _hardly_ever(recall: float | None) -> bool:
    return recall is not None and recall < _HARDLY_EVER


def _aimless_maps(methods: Sequence[RowResult]) -> Iterator[str]:
    if names := [row.name for row in methods if row.beats_position is False]:
        yield (
            f"The heat maps of {some(names)} are not clearly better than a map of where lesions usually lie. "
            "Do not read them as showing where the disease is."
        )
