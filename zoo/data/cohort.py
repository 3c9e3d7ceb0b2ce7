"""A data set made ready for trials: its labels as arrays, its groups and its split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoo.contract.errors import InputError
from zoo.contract.examples import UNKNOWN
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Dataset, Sample
from zoo.data.cache import CachedPixels, prepare
from zoo.data.copies import Copies, find_copies, find_copies_between, with_named_copies
from zoo.data.grouping import equal_pairs, join, plain_ids
from zoo.data.splits import ROLE, CannotSplit, Population, Split, SplitOptions, find_leaks, split
from zoo.storage.names import digest

LONGEST_CELL = 200
"""A text array is as wide as its longest cell, so one pasted report would otherwise cost gigabytes."""


@dataclass(frozen=True)
class Cohort:
    """Every array has a row for each of `dataset.samples`, as has `prepared`."""

    dataset: Dataset
    prepared: CachedPixels
    labels: np.ndarray
    """(samples, classes) int8: 1, 0 or `UNKNOWN`."""
    patients: np.ndarray
    """Text, in one spelling for each patient; empty where unknown."""
    groups: np.ndarray
    """Ints: patients, joined by their copies."""
    columns: Mapping[str, np.ndarray]
    """The samples' columns and the files' facts, as text; empty where unknown."""
    copies: Copies
    split: Split
    why_unsplit: str = ""
    """Why the data could not be split, when `assemble` was told to go on regardless."""
    grouping_notes: tuple[str, ...] = ()

    @property
    def has_patients(self) -> bool:
        return bool((self.patients != "").any())

    @property
    def trains_on_regions(self) -> bool:
        """Whether every fold has a marked region among its training samples."""
        return bool((self.prepared.regions.marked & (self.roles == "train")).any(axis=1).all())

    @property
    def images(self) -> np.ndarray:
        """Ints that are equal for copies of one image."""
        return join(len(self.groups), self.copies.first, self.copies.second)

    @property
    def conflicts(self) -> np.ndarray:
        """For each pair of copies, whether one has a class that the other is known to lack."""
        one, other = self.labels[self.copies.first], self.labels[self.copies.second]
        return ((one != other) & (one != UNKNOWN) & (other != UNKNOWN)).any(axis=1)

    @property
    def roles(self) -> np.ndarray:
        return self.split.roles

    @property
    def notes(self) -> tuple[str, ...]:
        """Public sentences on how the data was grouped and split."""
        return (*self.split.notes, *self.grouping_notes)

    @property
    def name_of_partition(self) -> str:
        return self.split.name


def assemble(
    dataset: Dataset,
    prepared: CachedPixels,
    options: SplitOptions,
    progress: Progress = silent,
    *,
    must_split: bool = True,
) -> Cohort:
    """Find the copies, then split. An audit clears `must_split`, to see even data that is too small."""
    cohort = _unsplit(dataset, prepared, options.group_copies, progress)
    population = Population(
        dataset.classes,
        dataset.multilabel,
        cohort.labels,
        cohort.groups,
        prepared.source_keys,
        _given_roles(cohort.dataset.samples, cohort.columns),
        cohort.columns,
    )
    try:
        return replace(cohort, split=split(population, options))
    except CannotSplit as error:
        if must_split:
            raise
        return replace(cohort, why_unsplit=str(error))


def check_splittable(dataset: Dataset, options: SplitOptions) -> None:
    """Refuse what `assemble` would, as far as that shows without reading a pixel."""
    patients, columns = plain_ids(_patients(dataset.samples)), _columns(dataset.samples)
    groups = join(len(patients), *equal_pairs(patients, patients != ""))
    keys, given = np.arange(len(groups), dtype=np.uint64), _given_roles(dataset.samples, columns)
    split(
        Population(dataset.classes, dataset.multilabel, _label_matrix(dataset), groups, keys, given, columns),
        options,
    )


def keep_roles(cohort: Cohort, roles: np.ndarray) -> Cohort:
    """Take an earlier run's (folds, samples) roles, less the leaks that today's groups show in them."""
    leaks = np.array([find_leaks(fold, cohort.groups) for fold in roles])
    roles = np.where(leaks, "excluded", roles).astype(ROLE)
    if np.array_equal(roles, cohort.roles):
        return cohort
    if not all((roles == role).any(axis=1).all() for role in ("train", "val")):
        raise InputError(
            "The split of the earlier run leaks so much that no training or validation data is left. "
            "Give --out a new folder, which gets a new split."
        )
    notes = ["The split is the one that this run was first made with."]
    if leaks.any():
        notes.append(
            f"Newly found to share a patient or an image with held-out data: {leaks.any(axis=0).sum():,} "
            "samples. They are now left out of training and validation; rows trained earlier had them."
        )
    leaked_from = np.where(roles[0] == "excluded", cohort.split.leaked_from, "").astype(ROLE)
    kept = Split(roles, leaked_from, digest(cohort.prepared.keys, roles[0]), tuple(notes))
    return replace(cohort, split=kept, why_unsplit="")


def usable_pool(cohort: Cohort, pool: Dataset, prepared: CachedPixels) -> np.ndarray:
    """(folds, readable pool samples) bool: which share no image or patient with the fold's held-out data."""
    ours, across = len(cohort.groups), find_copies_between(cohort.prepared, prepared)
    patients = plain_ids(np.concatenate([cohort.patients, _patients(_readable(pool, prepared).samples)]))
    links = [
        equal_pairs(cohort.groups, np.ones(ours, bool)),
        (cohort.copies.first, cohort.copies.second),
        equal_pairs(patients, patients != ""),
        (across.first, across.second + ours),
    ]
    groups = join(len(patients), *np.concatenate(links, axis=1))
    held_out = np.isin(cohort.roles, ("val", "test"))
    return np.array([~np.isin(groups[ours:], groups[:ours][fold]) for fold in held_out])


def assemble_external(cohort: Cohort, dataset: Dataset, prepared: CachedPixels) -> Cohort:
    """Another hospital's data: all of it is test data, but for copies of what the models have seen."""
    external = _unsplit(dataset, prepared, True, silent)
    across = find_copies_between(cohort.prepared, prepared)
    seen = np.isin(cohort.roles, ("train", "val")).any(axis=0)
    # The search keeps few pairs for each image, so a match counts for all the copies of either end.
    our_images, their_images = cohort.images, external.images
    matched = across.second[np.isin(our_images[across.first], our_images[seen])]
    leaks = np.isin(their_images, their_images[matched])
    if leaks.all():
        raise InputError(
            f"Every sample of the external data '{dataset.name}' is a copy of a training or validation "
            "sample. Give --external other data."
        )
    roles = np.where(leaks, "excluded", "test").astype(ROLE)
    notes = [f"Copies of training or validation images left out: {leaks.sum():,} of {len(leaks):,} samples."]
    # Two hospitals may both number their patients from 1, so an equal id alone removes nothing.
    their_patients = plain_ids(external.patients)
    namesakes = ~leaks & (their_patients != "") & np.isin(their_patients, plain_ids(cohort.patients[seen]))
    if namesakes.any():
        notes.append(
            f"Samples with a patient id that training or validation also has: {namesakes.sum():,}. "
            "If those are the same people, this is no external test."
        )
    name = digest(prepared.keys, roles)
    made = Split(roles[None], np.where(leaks, "test", ""), name, tuple(notes))
    return replace(external, split=made, grouping_notes=())


def _unsplit(dataset: Dataset, prepared: CachedPixels, group_copies: bool, progress: Progress) -> Cohort:
    dataset = _readable(dataset, prepared)
    samples, count = dataset.samples, len(dataset.samples)
    patients, respelt = _one_spelling(_patients(samples))
    # Copies make groups, and those must not change with the window.
    windowed = (prepared.keys != prepared.source_keys).any()
    searched = prepare(samples, [], progress=progress) if windowed else prepared
    copies = with_named_copies(find_copies(searched, progress), samples)
    links, notes = [equal_pairs(patients, patients != "")], []
    if respelt:
        notes.append(
            f"Patients whose id is written in several ways: {respelt:,}. Ids that differ only in leading "
            "zeros, case or spaces count as one patient."
        )
    if group_copies and len(copies):
        links.append((copies.first, copies.second))
        notes.append(
            f"Pairs of exact or near copies found: {len(copies):,}. No pair that was found is on two sides "
            "of the split; the search can miss a copy that is much changed."
        )
    groups = join(count, *np.concatenate(links, axis=1))
    labels, columns = _label_matrix(dataset), {**_columns(samples), **prepared.file_properties}
    no_split = Split(np.full((1, count), "excluded", ROLE), np.full(count, "", ROLE), "")
    return Cohort(dataset, prepared, labels, patients, groups, columns, copies, no_split, "", tuple(notes))


def _one_spelling(patients: np.ndarray) -> tuple[np.ndarray, int]:
    """Each patient under the first of their spellings, and how many patients had more than one."""
    spellings, spelling = np.unique(patients, return_inverse=True)
    plain, first, patient, counts = np.unique(
        plain_ids(spellings), return_index=True, return_inverse=True, return_counts=True
    )
    return np.where(plain == "", "", spellings[first])[patient[spelling]], int(
        (counts[plain != ""] > 1).sum()
    )


def _columns(samples: Sequence[Sample]) -> dict[str, np.ndarray]:
    return {
        name: np.array([sample.columns.get(name, "")[:LONGEST_CELL] for sample in samples])
        for name in sorted({name for sample in samples for name in sample.columns})
    }


def _readable(dataset: Dataset, prepared: CachedPixels) -> Dataset:
    samples = tuple(dataset.samples[index] for index in prepared.kept)
    return replace(dataset, samples=samples, set_aside=dataset.set_aside + prepared.unreadable)


def _patients(samples: Sequence[Sample]) -> np.ndarray:
    return np.array([sample.group or "" for sample in samples], str)


def _label_matrix(dataset: Dataset) -> np.ndarray:
    positions = {name: position for position, name in enumerate(dataset.classes)}
    labels = np.zeros((len(dataset.samples), len(positions)), np.int8)
    for row, sample in enumerate(dataset.samples):
        for name in sample.unknown:
            labels[row, positions[name]] = UNKNOWN
        for name in sample.labels:
            labels[row, positions[name]] = 1
    return labels


def _given_roles(samples: Sequence[Sample], columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """A source that marks only some of its samples means the rest for training; "" is a source with none."""
    given = np.array([sample.split or "" for sample in samples], ROLE)
    sources = columns.get("source", np.zeros(len(given)))
    given[(given == "") & np.isin(sources, sources[given != ""])] = "train"
    return given
