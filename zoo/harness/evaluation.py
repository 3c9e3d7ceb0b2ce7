"""What makes a run an evaluation: all of its data is test data, and only the controls are trained."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from zoo.contract.class_names import is_negative
from zoo.contract.errors import InputError, counted
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Dataset, SetAside
from zoo.contract.spec import Received
from zoo.data.cohort import Cohort
from zoo.data.copies import find_copies_between
from zoo.data.reading.words import class_key
from zoo.data.splits import ROLE, Split
from zoo.harness.data import RunData, decode, decode_and_split, read_run_data
from zoo.harness.earlier_run import stored_run, stored_suite
from zoo.harness.folder import RunFolder
from zoo.harness.received import OTHER, classes_covered, meeting_classes
from zoo.harness.records import Row
from zoo.harness.suite import RowRequest, Suite
from zoo.registry.discovery import Registry
from zoo.storage.names import command_line, digest

CONTROL_FOLDS = 5
MOST_NAMES = 20
OVERLAP_UNKNOWN = "Its training data is not at hand, so its overlap with these images is unknown."
NO_OVERLAP = "No copy of its training or validation images was found among the test images."


def as_evaluation(
    suite: Suite, data: RunData, requests: Sequence[RowRequest], registry: Registry
) -> tuple[Suite, RunData]:
    models = {row.name or "": model for row in requests if (model := registry.find(row.method).spec.received)}
    dataset = _test_data(data.dataset, models, suite.rename)
    # Folds serve only the controls, which have to be trained on something.
    keys: dict[str, object] = {"folds": CONTROL_FOLDS}
    if len(windows := {model.window for model in models.values()} - {None}) == 1:
        keys["window"] = windows.pop()
    if dataset.classes[1:] == (OTHER,):
        keys["positive"] = OTHER if is_negative(dataset.classes[0]) else dataset.classes[0]
    unsaid = {
        key: value for key, value in keys.items() if key not in suite.model_fields_set or key == "folds"
    }
    return suite.model_copy(update=unsaid), replace(data, dataset=dataset)


def _test_data(dataset: Dataset, models: Mapping[str, Received], rename: Mapping[str, str]) -> Dataset:
    """Its test part if it has one, of the classes that all the models know, with no split."""
    notes, classes = list(dataset.notes), dataset.classes
    samples = [sample for sample in dataset.samples if sample.split == "test"] or list(dataset.samples)
    if len(samples) < len(dataset.samples):
        notes.append(f"Only the data's own test part is scored: {counted(len(samples), 'sample')}.")
    for name, model in models.items():
        meets = meeting_classes(model.classes, classes, rename)
        covered = classes_covered(model, classes, dataset.multilabel, meets)
        if not covered:
            known = ", ".join(map(repr, model.classes[:MOST_NAMES])) + ", ..." * (
                len(model.classes) > MOST_NAMES
            )
            raise InputError(
                f"{name} shares no class with the data, which has {', '.join(classes) or 'no labels'}; it "
                f"knows {known}. Join them with --rename THEIRS=OURS."
            )
        # Leaving out a class that is only spelt differently would score another question in silence.
        spare = [each for each in model.classes if each not in meets]
        for ours in (each for each in classes if each not in covered):
            if alike := [each for each in spare if _may_be_one_class(each, ours)]:
                raise InputError(
                    f"The data has the class '{ours}', and {name} has '{alike[0]}'. If they are the same, "
                    f"give {command_line(['--rename', f'{alike[0]}={ours}'])}; if not, use --classes."
                )
        classes = tuple(each for each in classes if each in covered)
    unused = [] if dataset.multilabel else [sample for sample in samples if not sample.labels & set(classes)]
    if unknown := [name for name in dataset.classes if name not in classes]:
        left_out = f", with {counted(len(unused), 'sample')}" * bool(unused)
        notes.append(f"Left out as classes that a model does not know: {', '.join(unknown)}{left_out}.")
    kept = tuple(
        replace(
            sample, split=None, labels=sample.labels & set(classes), unknown=sample.unknown & set(classes)
        )
        for sample in samples
        if dataset.multilabel or sample.labels & set(classes)
    )
    if not kept:
        raise InputError(f"No test sample is of the classes that the models know: {', '.join(classes)}.")
    if len(classes) == 1 and not dataset.multilabel:
        classes = (*classes, OTHER)
    set_aside = (*dataset.set_aside, *(SetAside(each.id, "a class that a model lacks") for each in unused))
    return replace(dataset, samples=kept, classes=classes, notes=tuple(notes), set_aside=set_aside)


def _may_be_one_class(one: str, other: str) -> bool:
    """As `covid` and `COVID-19` may be. `Non-COVID` is neither."""
    shorter, longer = sorted(map(class_key, (one, other)), key=len)
    return len(shorter) > 3 and longer.startswith(shorter) and is_negative(one) == is_negative(other)


def as_test_data(
    cohort: Cohort,
    rows: list[Row],
    sizes: Iterable[int],
    suite: Suite,
    registry: Registry,
    progress: Progress,
) -> tuple[Cohort, list[Row]]:
    """Without what a model has seen; and without the controls, if they cannot be cross-validated."""
    models = dict.fromkeys(row.method for row in rows if row.pretrained)
    seen = {model: _seen_in_training(Path(model), cohort, registry, progress) for model in models}
    if (unseen := _unseen_part(cohort, seen.values())) is not cohort.dataset:
        cohort = decode_and_split(unseen, sizes, suite, progress, must=False)
    # Noted now, so that `with_overlap_noted` need not read their training data again.
    notes = {model: OVERLAP_UNKNOWN if found is None else NO_OVERLAP for model, found in seen.items()}
    rows = [replace(row, notes=(*row.notes, notes[row.method])) if row.pretrained else row for row in rows]
    if cohort.why_unsplit:
        return _all_as_test(cohort), [row for row in rows if not row.control]
    return cohort, rows


def _all_as_test(cohort: Cohort) -> Cohort:
    roles = np.full((1, len(cohort.groups)), "test", ROLE)
    note = "The data has too few patients or classes to cross-validate the controls, so there are none."
    split = Split(roles, np.full(len(cohort.groups), "", ROLE), digest(cohort.prepared.source_keys), (note,))
    return replace(cohort, split=split, why_unsplit="")


def with_classes_met(rows: Sequence[Row], dataset: Dataset, suite: Suite, registry: Registry) -> list[Row]:
    """Each received model meets the data's classes. One that lacks any of them is skipped."""
    present = [
        name
        for name in dataset.classes
        if name != OTHER or any(name in sample.labels for sample in dataset.samples)
    ]

    def met(row: Row) -> Row:
        if not (model := registry.find(row.method).spec.received):
            return row
        meets = meeting_classes(model.classes, dataset.classes, suite.rename)
        covered = classes_covered(model, present, dataset.multilabel, meets)
        if lacking := [name for name in present if name not in covered]:
            reason = f"it does not know the class {', '.join(lacking)}; --rename or --classes may mend that"
            return replace(row, status="skipped", reason=reason)
        unused = [name for name in model.classes if name not in meets]
        names = ", ".join(unused) if len(unused) <= MOST_NAMES else f"{len(unused):,} of them"
        return replace(
            row, meets=meets, notes=(f"Its classes that the data lacks: {names}.",) if unused else ()
        )

    return list(map(met, rows))


def _unseen_part(cohort: Cohort, found: Iterable[np.ndarray | None]) -> Dataset:
    """The cohort's data less the copies of what any of the models is known to have been trained on."""
    dataset, seen = cohort.dataset, np.zeros(len(cohort.groups), bool)
    for each in found:
        seen |= False if each is None else each
    if seen.all():
        raise InputError("Every sample is a copy of an image that a model was trained on. Give other data.")
    if not seen.any():
        return dataset
    note = f"Left out as copies of a model's training or validation images: {seen.sum():,} of {len(seen):,}."
    return replace(dataset, samples=tuple(compress(dataset.samples, ~seen)), notes=(*dataset.notes, note))


def with_overlap_noted(
    rows: Sequence[Row], cohort: Cohort, registry: Registry, progress: Progress
) -> list[Row]:
    """A received model that has seen any test image is skipped."""

    def noted(row: Row) -> Row:
        others = tuple(note for note in row.notes if note not in (OVERLAP_UNKNOWN, NO_OVERLAP))
        if row.status != "ok":
            return replace(row, notes=others)
        if others != row.notes:
            return row
        if (seen := _seen_in_training(Path(row.method), cohort, registry, progress)) is None:
            note = OVERLAP_UNKNOWN
        elif count := (seen & (cohort.roles == "test").any(axis=0)).sum():
            reason = f"{count:,} test samples were among its training images; `zoo evaluate` leaves those out"
            return replace(row, status="skipped", reason=reason)
        else:
            note = NO_OVERLAP
        return replace(row, notes=(*row.notes, note))

    return [noted(row) if row.pretrained else row for row in rows]


def _seen_in_training(
    model: Path, cohort: Cohort, registry: Registry, progress: Progress
) -> np.ndarray | None:
    """Which samples it has seen. `None` unless it lies in its run, and that run's data is in place."""
    folder = RunFolder(model.parent.parent)
    if (
        model.parent.name != "models"
        or not (run := stored_run(folder))
        or not (suite := stored_suite(folder))
    ):
        return None
    seen = set(run.truth.ids[np.isin(run.roles[0], ("train", "val"))].tolist())
    try:
        suite = suite.model_copy(update={"external": [], "pool": None, "methods": []})
        dataset = read_run_data(suite, registry, silent, need_labels=False).dataset
        if len(samples := tuple(each for each in dataset.samples if each.id in seen)) < len(seen):
            return None
        theirs = decode(replace(dataset, samples=samples), (), suite, progress)
    except InputError:
        return None
    images = cohort.images
    return np.isin(images, images[find_copies_between(theirs, cohort.prepared, progress).second])
