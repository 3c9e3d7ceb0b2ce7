"""Who each sample belongs to: by the user's pattern, a table or header, a sub-folder, or at least a study."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from zoo.contract.errors import InputError, counted, listing
from zoo.contract.samples import Dataset
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.files.walk import folder_of, name_of
from zoo.data.reading.raw_dataset import RawDataset, changing, noting
from zoo.data.reading.words import fold

_NAMES_A_PATIENT = re.compile(r"(patient|pat|pt|subject|sub|p)[ _-]?\d+", re.IGNORECASE)
_FEWEST_FOLDERS_IN_A_CLASS = 5
"""With fewer, sub-folders are more likely sources or conditions than patients."""


def settle_patients(dataset: Dataset, pattern: str | None, found: RawDataset, headers: Headers) -> Dataset:
    if pattern:
        dataset = _from_paths(dataset, pattern)
    dataset = _respelt(dataset)
    if all(sample.group for sample in dataset.samples):
        return dataset
    dataset = _standing_in(dataset, _subfolders(dataset, found), "a folder or table row")
    studies = {
        sample.id: headers.tag(sample, "StudyInstanceUID") for sample in dataset.samples if not sample.group
    }
    dataset = _standing_in(dataset, studies, "a DICOM study")
    unnamed = sum(not sample.group for sample in dataset.samples)
    if 0 < unnamed < len(dataset.samples):
        return noting(dataset, f"Counted as a patient each, for want of an id: {counted(unnamed, 'sample')}.")
    return dataset


def _assigning(dataset: Dataset, patients: Mapping[str, str]) -> Dataset:
    return changing(dataset, lambda sample: replace(sample, group=patients.get(sample.id) or sample.group))


def _from_paths(dataset: Dataset, pattern: str) -> Dataset:
    """The pattern's first group, or else its whole match, searched in each id."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--patient-from '{pattern}' is not a regular expression: {error}.") from error
    ids = [sample.id for sample in dataset.samples]
    patients = {
        id: next(filter(None, match.groups()), match[0]) for id in ids if (match := compiled.search(id))
    }
    if len(ids) > 1 and len(set(patients.values())) < 2:
        raise InputError(
            f"--patient-from '{pattern}' finds {'the same' if patients else 'no'} patient in these paths. "
            f"Its first group in brackets must match the patient's id:{listing(ids, 5)}"
        )
    if unmatched := len(ids) - len(patients):
        dataset = noting(dataset, f"--patient-from does not match {counted(unmatched, 'path')}.")
    return _assigning(dataset, patients)


def _respelt(dataset: Dataset) -> Dataset:
    """One spelling for each patient, and no patient at all where all samples have the same."""
    counts = Counter(sample.group or "" for sample in dataset.samples)
    spelling = {fold(group): group for group in sorted(counts, key=lambda group: (counts[group], group))}
    if len(spelling) == 1 and "" not in spelling and len(dataset.samples) > 1:
        dataset = changing(dataset, lambda sample: replace(sample, group=None))
        return noting(dataset, "All samples have the same patient id, so it is ignored.")
    if len(spelling) == len(counts):
        return dataset
    return _assigning(dataset, {sample.id: spelling[fold(sample.group or "")] for sample in dataset.samples})


def _subfolders(dataset: Dataset, found: RawDataset) -> dict[str, str]:
    """The sub-folders that look like patients, by their names or by their number."""
    within = {
        file: found.within[s.id] for s in found.dataset.samples if s.id in found.within for file in s.files
    }
    unnamed = [(s, within[s.files[0]]) for s in dataset.samples if not s.group and s.files[0] in within]
    in_class = Counter(labels for labels, _ in {(sample.labels, folder) for sample, folder in unnamed})
    namesakes = {} if found.has_a_row_each else _first_namesakes({folder for _, folder in unnamed})
    patients = {}
    for sample, folder in unnamed:
        if _NAMES_A_PATIENT.fullmatch(name_of(folder)):
            patients[sample.id] = name_of(folder)
        elif found.has_a_row_each or in_class[sample.labels] >= _FEWEST_FOLDERS_IN_A_CLASS:
            patients[sample.id] = namesakes.get(folder, folder)
    return patients


def _first_namesakes(folders: set[str]) -> dict[str, str]:
    """Folders of one name are one patient, unless most names in some parent recur: those are just counted."""
    uses = Counter(map(name_of, folders))
    siblings = Counter(map(folder_of, folders))
    recurring = Counter(folder_of(folder) for folder in folders if uses[name_of(folder)] > 1)
    if any(count > siblings[parent] / 2 for parent, count in recurring.items()):
        return {}
    first = {name_of(folder): folder for folder in sorted(folders, reverse=True)}
    return {folder: first[name_of(folder)] for folder in folders}


def _standing_in(dataset: Dataset, groups: Mapping[str, str], what: str) -> Dataset:
    """Use groups that are not quite patients, if they join some samples but not all."""
    sizes = Counter(filter(None, groups.values()))
    if not 1 < len(sizes) < sizes.total():
        return dataset
    note = (
        f"With no patient id, samples that share {what} are taken as one patient "
        f"({len(sizes):,} in all); --patient-from overrides this."
    )
    return noting(_assigning(dataset, groups), note)
