"""Who each sample belongs to: by a pattern, a table or header, its path, or at least a study."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from zoo.contract.errors import InputError, counted, listing
from zoo.contract.samples import Dataset, Sample
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.files.walk import folder_of, name_of
from zoo.data.reading.folders.paths import searching
from zoo.data.reading.raw_dataset import RawDataset, changing, noting
from zoo.data.reading.words import fold, names_a_finding

_NAMES_A_PATIENT = re.compile(r"(patient|pat|pt|subject|sub|p)[ _-]?\d+", re.IGNORECASE)
_WELL_KNOWN = re.compile(
    r"""(?<![a-z\d])(?:
        (000\d{5})_\d{3}(?!\d)                      # NIH: 00000001_000.png
      | (person\d+)_(?:bacteria|virus)_             # Kermany: person1_bacteria_2.jpeg
      | ((?:bacteria|virus|normal)-\d{5,})-\d{4}    # Kermany's later release: VIRUS-1040655-0001.jpeg
      | (p\d{8})[/_-]s\d{8}                         # MIMIC: p10000032/s50414267
      | (sub-[a-z\d]+)[/_]ses-                      # BIDS, as in BIMCV: sub-S03044_ses-E06138
      | (patient[ _-]?\d+)[/_ -]                    # CheXpert, and many others: patient00001/study1
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_STUDY = re.compile(r"(?<=[/_-])(study\d+|s\d{8}|ses-[a-z\d]+)(?![a-z\d])", re.IGNORECASE)
_KERMANY_NORMAL = re.compile(r"((?:NORMAL2-)?IM-\d{4})-\d{4}")
"""Viewers export every patient's files under such names, so they count only beside Kermany's other names."""
_FEWEST_FOLDERS_IN_A_CLASS = 5
"""With fewer, sub-folders are more likely sources or conditions than patients."""


def settle_patients(dataset: Dataset, pattern: str | None, found: RawDataset, headers: Headers) -> Dataset:
    if pattern:
        dataset = _from_paths(dataset, pattern)
    dataset = _respelt(dataset)
    if all(sample.group for sample in dataset.samples):
        return dataset
    dataset = with_well_known_patients(dataset)
    dataset = _standing_in(dataset, _subfolders(dataset, found), "a folder or table row")
    studies = {
        sample.id: headers.tag(sample, "StudyInstanceUID") for sample in dataset.samples if not sample.group
    }
    dataset = _standing_in(dataset, studies, "a DICOM study")
    unnamed = sum(not sample.group for sample in dataset.samples)
    if 0 < unnamed < len(dataset.samples):
        return noting(dataset, f"Counted as a patient each, for want of an id: {counted(unnamed, 'sample')}.")
    return dataset


def is_a_patient_a_class(dataset: Dataset) -> bool:
    patients = {(sample.group, sample.labels) for sample in dataset.samples}
    one_each = len(patients) == len({group for group, _ in patients if group}) == len(dataset.classes) > 2
    return one_each and not any(map(names_a_finding, dataset.classes))


def with_well_known_patients(dataset: Dataset) -> Dataset:
    unnamed = [sample.id for sample in dataset.samples if not sample.group]
    matches = {id: match for id in unnamed if (match := _WELL_KNOWN.search(id))}
    patients = {id: fold(match[match.lastindex or 0]) for id, match in matches.items()}
    if any(name.startswith("person") for name in patients.values()):
        patients |= {id: match[1] for id in unnamed if (match := _KERMANY_NORMAL.search(id))}
    if len(set(patients.values())) < 2:
        return dataset
    note = f"The patient is read from {counted(len(patients), 'path')}; --patient-from overrides this."
    return noting(changing(_assigning(dataset, patients), _with_study), note)


def _with_study(sample: Sample) -> Sample:
    study = _STUDY.search(sample.id)
    return replace(sample, columns={"study": study[0], **sample.columns}) if study else sample


def _assigning(dataset: Dataset, patients: Mapping[str, str]) -> Dataset:
    return changing(dataset, lambda sample: replace(sample, group=patients.get(sample.id) or sample.group))


def _from_paths(dataset: Dataset, pattern: str) -> Dataset:
    ids = [sample.id for sample in dataset.samples]
    patients = searching(ids, pattern, "--patient-from")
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
