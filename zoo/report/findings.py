"""What a reader must know before believing a board, in plain sentences that name no file or patient."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from zoo.contract.errors import counted
from zoo.data.cohort import Cohort
from zoo.report.telling_columns import telling_columns
from zoo.scoring import Estimate

FEW_PATIENTS = 10
_MOST_NAMED = 5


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
    majority = controls.get("control-majority", {}).get("accuracy")
    for name, shortcut in _SHORTCUTS.items():
        metrics = controls.get(name, {})
        auroc, accuracy = metrics.get("auroc"), metrics.get("accuracy")
        if auroc is None or auroc.value is None or auroc.low is None:
            continue
        if auroc.value < shortcut.least_value or auroc.low < shortcut.least_low:
            continue
        scores = f"AU-ROC {auroc.value:.3f} (chance is 0.5)"
        # With rare classes even a high accuracy says nothing, so it is given only beside the majority's.
        if accuracy and majority and (accuracy.value or 0) > (majority.value or 1):
            scores += f" and {accuracy.value:.1%} accuracy (the majority class gives {majority.value:.1%})"
        findings.append(f"{shortcut.subject} gives {scores}. {shortcut.advice}")
    return tuple(findings)


def data_findings(cohort: Cohort) -> tuple[str, ...]:
    """What the data and its split show without any model. Clean data gets nothing."""
    of_split = [cohort.why_unsplit] if cohort.why_unsplit else [*_leaks(cohort), *_thin_classes(cohort)]
    checks = (_conflicts, _missing_patients, _columns, _blanks)
    return (*of_split, *(finding for check in checks for finding in check(cohort)))


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _shared(values: np.ndarray, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Which of these samples have the value of one of those."""
    return these & np.isin(values, values[those])


def _leaks(cohort: Cohort) -> Iterator[str]:
    images, leaked_from = cohort.images, cohort.split.leaked_from
    if (leaked := leaked_from != "").any():
        causes = []
        for role, name, earlier in (
            ("test", "test", "training or validation"),
            ("val", "validation", "training"),
        ):
            later = cohort.roles[0] == role
            copied = _shared(images, later, leaked)
            same_patient = _shared(cohort.patients, later & ~copied & (cohort.patients != ""), leaked)
            causes += [
                f"{counted(found.sum(), f'{name} sample')} had {what} in {earlier}"
                for found, what in ((copied, "a copy"), (same_patient, "the same patient"))
                if found.any()
            ]
        removed = [
            counted(count, f"{name} sample")
            for role, name in (("train", "training"), ("val", "validation"))
            if (count := np.count_nonzero(leaked_from == role))
        ]
        yield (
            f"The data's own split leaks: {'; '.join(causes)}. This run leaves out {' and '.join(removed)}, "
            "which the audit lists, and keeps the test set whole. Published scores may be too high."
        )
    remaining = sum(
        _shared(images, fold == "test", np.isin(fold, ("train", "val"))).sum() for fold in cohort.roles
    )
    if remaining:
        yield (
            f"Copies were not grouped, which leaves {counted(remaining, 'test sample')} with a copy in "
            "training or validation and raises scores. Turn group_copies back on."
        )


def _thin_classes(cohort: Cohort) -> Iterator[str]:
    tested, classes = (cohort.roles == "test").any(axis=0), cohort.dataset.classes
    members = (cohort.labels == 1).T
    patients = [len(np.unique(cohort.groups[tested & among])) for among in members]
    thin = sorted(
        (count, name) for name, count in zip(classes, patients, strict=True) if count < FEW_PATIENTS
    )
    if thin:
        named = _some([f"{name} ({count})" for count, name in thin])
        yield (
            f"The test data has under {FEW_PATIENTS} patients of {named}. "
            "Scores on so few are mostly noise, and macro averages inherit it. Add patients"
            + (", or test on all of them with --folds 5." if len(cohort.roles) == 1 else ".")
        )
    training = cohort.roles == "train"
    if untaught := [
        name for name, among in zip(classes, members, strict=True) if not training[:, among].any(axis=1).all()
    ]:
        yield (
            f"Training has no sample of {_some(untaught)}{' in some fold' if len(training) > 1 else ''}, "
            "so no method can learn it. Add patients, or choose the other classes with --classes."
        )


def _conflicts(cohort: Cohort) -> Iterator[str]:
    if conflicts := np.count_nonzero(cohort.conflicts):
        yield (
            f"Labels disagree in {counted(conflicts, 'pair')} of copies, so some labels are probably wrong. "
            "The audit shows them side by side: correct or remove them."
        )


def _missing_patients(cohort: Cohort) -> Iterator[str]:
    if missing := np.count_nonzero(cohort.patients == ""):
        which = "There are no patient ids"
        if cohort.has_patients:
            which = f"The patient is unknown for {missing:,} of {counted(len(cohort.patients), 'sample')}"
        yield (
            f"{which}, so one patient may be in both training and test, which raises scores and narrows "
            "intervals. Give ids in a manifest's patient column, or with --patient-from."
        )


def _columns(cohort: Cohort) -> Iterator[str]:
    telling = [
        f"'{column}' (AU-ROC {auroc:.2f} for {cohort.dataset.classes[number]})"
        for column, number, auroc in telling_columns(cohort.columns, cohort.labels, cohort.groups)
    ]
    if telling:
        yield (
            f"The label can be predicted from one column alone: {_some(telling)}. Unless the column "
            "restates the diagnosis, a method may learn it instead of the disease. "
            "Score within its values with --by."
        )


def _blanks(cohort: Cohort) -> Iterator[str]:
    if blank := len(cohort.copies.blank):
        yield (
            f"The data has {counted(blank, 'blank sample')}, of one flat grey. "
            "The audit lists them: export them again, or remove them."
        )
