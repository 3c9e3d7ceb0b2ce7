"""Choosing, renaming and capping a source's classes, and merging sources."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from zoo.contract.errors import InputError, counted, suggestion
from zoo.contract.samples import Dataset, Sample, SetAside, Source
from zoo.data.reading.raw_dataset import changing, noting, setting_aside
from zoo.data.reading.usable import refuse_too_many
from zoo.data.reading.words import NO_FINDING, class_key, is_no_finding, is_unfit_for_a_class, usual_spellings
from zoo.storage.names import digest


def shape(dataset: Dataset, source: Source, other_classes: Iterable[str] = ()) -> Dataset:
    """Single-label rows, new names, chosen classes and caps, in that order."""
    if dataset.multilabel:
        dataset = _without_no_finding(dataset)
        if source.single_label:
            dataset = _single_label(dataset)
        elif len(dataset.classes) == 1:
            dataset = _single_label(dataset, negative=f"non-{dataset.classes[0]}")
    ours, others = set(map(class_key, dataset.classes)), set(map(class_key, other_classes))
    # A table's label that is renamed to `a|b` was divided when it was read.
    names = {
        old: new
        for old, new in source.rename.items()
        if class_key(old) in ours or not ("|" in new or class_key(old) in others)
    }
    if names:
        dataset = _rename(dataset, {_class(old, dataset, "rename"): new for old, new in names.items()})
    if source.classes:
        dataset = _choose(dataset, {_class(name, dataset, "classes") for name in source.classes})
    if source.cap is not None:
        caps = dict.fromkeys(dataset.classes, source.cap) if isinstance(source.cap, int) else source.cap
        dataset = _cap(dataset, {_class(name, dataset, "cap"): cap for name, cap in caps.items()})
    # A class that the user asked for stays, so that `check_usable` refuses it.
    return dataset if source.classes or source.label_columns else _without_empty_classes(dataset)


def without_private_names(dataset: Dataset, source: Source) -> Dataset:
    """Classes are published, so a name like an id or free text is replaced, unless `rename` gave it."""
    given = {class_key(name) for name in source.rename.values()}
    unfit = [name for name in dataset.classes if is_unfit_for_a_class(name) and class_key(name) not in given]
    if not unfit:
        return dataset
    refuse_too_many(dataset.classes)
    note = (
        f"Not shown, because they look like ids or free text: {counted(len(unfit), 'class name')}. "
        "--rename OLD=NEW names a class."
    )
    names = {name: f"unnamed class {number}" for number, name in enumerate(sorted(unfit), 1)}
    return noting(_rename(dataset, names), note)


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """Ids start with their source's name. Patient ids do not, since two exports may share patients."""
    names = [dataset.name for dataset in datasets]
    if len(set(names)) < len(names):
        raise InputError(f"Two sources have the same name: {', '.join(names)}. Give each its own `name`.")
    if len({dataset.scans for dataset in datasets}) > 1:
        raise InputError('Scans cannot be merged with single images. Give the scans `unit = "image"`.')
    spelling = usual_spellings(name for dataset in datasets for name in dataset.classes)
    datasets = [_rename(dataset, spelling) for dataset in datasets]
    classes = frozenset(spelling.values())
    multilabel = any(dataset.multilabel for dataset in datasets)
    samples = []
    for dataset in datasets:
        never_labelled = classes - set(dataset.classes) if multilabel else frozenset()
        samples += [
            replace(
                sample,
                id=f"{dataset.name}/{sample.id}",
                unknown=sample.unknown | never_labelled,
                columns={**sample.columns, "source": dataset.name},
            )
            for sample in dataset.samples
        ]
    notes = [f"{dataset.name}: {note}" for dataset in datasets for note in dataset.notes]
    if multilabel and any(set(dataset.classes) != classes for dataset in datasets):
        notes.append("A class that a source does not label is unknown for that source's samples.")
    sources_of = Counter(
        group for dataset in datasets for group in {sample.group for sample in dataset.samples}
    )
    if shared := sum(count > 1 for group, count in sources_of.items() if group):
        notes.append(f"Taken as one patient each: {counted(shared, 'patient id')} found in several sources.")
    merged = Dataset(
        " + ".join(names),
        tuple(samples),
        tuple(sorted(classes)),
        multilabel,
        datasets[0].scans,
        " + ".join(dict.fromkeys(dataset.layout for dataset in datasets)),
        " ".join(dict.fromkeys(dataset.credit for dataset in datasets if dataset.credit)),
        tuple(notes),
        tuple(SetAside(f"{one.name}/{item.name}", item.reason) for one in datasets for item in one.set_aside),
    )
    return _without_no_finding(merged) if multilabel else merged


def _class(name: str, dataset: Dataset, option: str) -> str:
    for own in dataset.classes:
        if class_key(own) == class_key(name):
            return own
    raise InputError(f"{option}: {dataset.name} has no class '{name}'. {suggestion(name, dataset.classes)}")


def _keeping_classes(dataset: Dataset, classes: Iterable[str]) -> Dataset:
    kept = frozenset(classes)
    if kept == set(dataset.classes):
        return dataset
    return changing(
        replace(dataset, classes=tuple(sorted(kept))),
        lambda sample: replace(sample, labels=sample.labels & kept, unknown=sample.unknown & kept),
    )


def _without_no_finding(dataset: Dataset) -> Dataset:
    return _keeping_classes(dataset, (name for name in dataset.classes if not is_no_finding(name)))


def _without_empty_classes(dataset: Dataset) -> Dataset:
    present = set().union(*(sample.labels for sample in dataset.samples))
    empty = [name for name in dataset.classes if name not in present]
    if not empty:
        return dataset
    note = f"No sample is left for {len(empty):,} of {len(dataset.classes):,} classes, so they are left out."
    return noting(_keeping_classes(dataset, present), note)


def _single_label(dataset: Dataset, negative: str = NO_FINDING) -> Dataset:
    def why_not(sample: Sample) -> str | None:
        return (
            "several findings"
            if len(sample.labels) > 1
            else "an uncertain finding"
            if sample.unknown
            else None
        )

    dataset = setting_aside(dataset, why_not)
    classes = {*dataset.classes, *(negative for sample in dataset.samples if not sample.labels)}
    return changing(
        replace(dataset, classes=tuple(sorted(classes)), multilabel=False),
        lambda sample: sample if sample.labels else replace(sample, labels=frozenset([negative])),
    )


def _rename(dataset: Dataset, names: Mapping[str, str]) -> Dataset:
    """Classes that get the same name become one: present if any is, else unknown if any is."""
    if not all(name.strip() for name in names.values()):
        raise InputError("rename: a new name is empty. To leave classes out, list the others in `classes`.")
    spelling = {class_key(name): name for name in names.values()}
    new = {old: spelling.get(class_key(names.get(old, old)), old) for old in dataset.classes}

    def renamed(sample: Sample) -> Sample:
        labels = frozenset(new[name] for name in sample.labels)
        return replace(
            sample, labels=labels, unknown=frozenset(new[name] for name in sample.unknown) - labels
        )

    dataset = changing(replace(dataset, classes=tuple(sorted(set(new.values())))), renamed)
    return _without_no_finding(dataset) if dataset.multilabel else dataset


def _choose(dataset: Dataset, chosen: set[str]) -> Dataset:
    """Single-label data loses the other classes' samples; multi-label data loses only their labels."""
    if not dataset.multilabel:
        dataset = setting_aside(
            dataset, lambda sample: None if sample.labels <= chosen else "a class not chosen"
        )
        return _keeping_classes(dataset, chosen)
    dataset = _keeping_classes(dataset, chosen)
    return _single_label(dataset, negative=f"non-{min(chosen)}") if len(chosen) == 1 else dataset


def _cap(dataset: Dataset, caps: Mapping[str, int]) -> Dataset:
    """Keep a fixed pseudo-random choice, so that each given part of the split shrinks alike."""
    if any(cap < 1 for cap in caps.values()):
        raise InputError(
            "cap: each cap must be at least 1. To leave classes out, list the others in `classes`."
        )
    taken: Counter[str] = Counter()
    kept = set()
    for sample in sorted(dataset.samples, key=lambda sample: digest(sample.id)):
        if all(taken[name] < caps[name] for name in sample.labels if name in caps):
            taken.update(sample.labels)
            kept.add(sample.id)
    return setting_aside(dataset, lambda sample: None if sample.id in kept else "beyond its class's cap")
