"""What a reader must know before believing a board, in plain sentences that name no file or patient."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from zoo.data.cohort import Cohort
from zoo.scoring import Estimate

FEW_PATIENTS = 10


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


def control_findings(controls: Mapping[str, Mapping[str, Estimate]]) -> tuple[str, ...]:
    """A finding for each control far above chance, given each control's metrics by the control's name."""
    findings = []
    for name, shortcut in _SHORTCUTS.items():
        metrics = controls.get(name, {})
        auroc, accuracy = metrics.get("auroc"), metrics.get("accuracy")
        if auroc is None or auroc.value is None or auroc.low is None:
            continue
        if auroc.value < shortcut.least_value or auroc.low < shortcut.least_low:
            continue
        scores = f"AU-ROC {auroc.value:.3f} (chance is 0.5)"
        if accuracy and accuracy.value is not None:
            scores += f" and {accuracy.value:.1%} accuracy"
        findings.append(f"{shortcut.subject} gives {scores}. {shortcut.advice}")
    return tuple(findings)


def data_findings(cohort: Cohort) -> tuple[str, ...]:
    """What the data and its split show without any model. Clean data gets nothing."""
    checks = (_missing_patients, _thin_classes)
    return tuple(finding for check in checks for finding in check(cohort))


def _count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _missing_patients(cohort: Cohort) -> Iterator[str]:
    missing = np.count_nonzero(cohort.patients == "")
    if missing:
        which = "There are no patient ids"
        if cohort.has_patients:
            which = f"The patient is unknown for {missing:,} of {_count(len(cohort.patients), 'sample')}"
        yield (
            f"{which}, so one patient may be in both training and test, which raises scores and narrows "
            "intervals. Give ids in a manifest's patient column, or with --patient-from."
        )


def _thin_classes(cohort: Cohort) -> Iterator[str]:
    tested = (cohort.roles == "test").any(axis=0)
    patients = [len(np.unique(cohort.groups[tested & (column == 1)])) for column in cohort.labels.T]
    thin = [
        f"{name} ({n})" for name, n in zip(cohort.dataset.classes, patients, strict=True) if n < FEW_PATIENTS
    ]
    if thin:
        yield f"Under {FEW_PATIENTS} test patients: {', '.join(thin)}. Scores for so few are mostly noise."
