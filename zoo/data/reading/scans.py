"""Grouping files into scans: CT series, volumes and folders of numbered slices."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from zoo.contract.errors import InputError, counted, listing
from zoo.contract.samples import Dataset, Sample, SetAside
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.files.kinds import stem_of
from zoo.data.reading.files.walk import folder_of, name_of
from zoo.data.reading.folders.tree import FIGURE, MOST_FIGURES
from zoo.data.reading.raw_dataset import RawDataset, noting
from zoo.data.reading.words import fold

Unit = Literal["image", "scan"] | None

_FEWEST_SLICES_THAT_TELL = 8
_SAYS_SCAN = re.compile(r"(?<![a-z])(ct|scan|slice|series|volume)(?![a-z])")


def form_scans(found: RawDataset, unit: Unit, headers: Headers) -> Dataset:
    """Stack the files if they are scans. Without a `unit` the files must tell, or else the user is asked."""
    dataset = found.dataset
    volumes, radiographs = [], []
    slices: list[Sample] = []
    pictures: list[Sample] = []
    for sample in dataset.samples:
        header = headers.of(sample)
        if header and header.is_radiograph:
            radiographs.append(sample)
        elif headers.is_volume(sample) or (header and header.frames > 1):
            volumes.append(sample)
        else:
            (slices if header and header.modality == "CT" else pictures).append(sample)
    if unit == "image":
        _refuse("These files are whole scans, so leave out --unit image", volumes)
        return dataset
    if unit == "scan":
        _refuse("Radiographs are never stacked, so leave out --unit scan", radiographs)
    # A volume with its own row is a scan whatever else its study holds.
    whole = [sample for sample in volumes if sample.id in found.named or not headers.of(sample)]
    apart = {sample.id for sample in whole}
    studies = _studies([sample for sample in (*slices, *volumes) if sample.id not in apart], headers)
    if unit is None:
        has_series = any(len(study) > 1 and study[0].id not in found.named for study in studies)
        if not (volumes or has_series or _are_slices(pictures, found, dataset.name)):
            return dataset
    loose = [sample for sample in pictures if sample.id not in found.within and sample.id not in found.named]
    set_aside: list[SetAside] = []
    if unit is None and len(loose) <= MOST_FIGURES and not any(s.labels or headers.of(s) for s in loose):
        set_aside = [SetAside(sample.id, FIGURE) for sample in loose]
        pictures, loose = [sample for sample in pictures if sample not in loose], []
    _refuse(
        "These are single images, and the rest is read as scans. Give each scan's slices a folder, "
        "keep images and scans apart, or give --unit image",
        radiographs + loose + [sample for sample in pictures if unit is None and sample.id in found.named],
    )
    stacks = [[sample] for sample in whole]
    for study in studies:
        stacks.append(_series(study, headers, set_aside))
    for folder in _grouped(pictures, lambda sample: folder_of(sample.id)):
        stacks.append(_numbered(folder, set_aside))
    return _as_scans(dataset, stacks, set_aside, whole={sample.id for sample in volumes})


def stack_slices(dataset: Dataset) -> Dataset:
    """Make a scan of each folder of numbered slices, from a data set with a sample for each slice."""
    set_aside: list[SetAside] = []
    folders = _grouped(dataset.samples, lambda sample: folder_of(sample.id))
    return _as_scans(dataset, [_numbered(folder, set_aside) for folder in folders], set_aside, whole=set())


def _refuse(problem: str, samples: Sequence[Sample]) -> None:
    if samples:
        raise InputError(f"{problem}:{listing([sample.id for sample in samples], 10)}")


def _grouped(samples: Iterable[Sample], key: Callable[[Sample], Hashable]) -> list[list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[key(sample)].append(sample)
    return list(groups.values())


def _pattern(sample: Sample) -> str:
    return re.sub(r"\d+", "#", fold(stem_of(name_of(sample.id))))


def _usual_pattern(folder: Sequence[Sample]) -> str | None:
    """The name that most files share but for their numbers."""
    pattern, count = Counter(map(_pattern, folder)).most_common(1)[0]
    return pattern if "#" in pattern and count > max(1, len(folder) / 2) else None


def says_scan(id: str) -> bool:
    """As `ct_scan_7/0.jpg` and `p7/slice_0.png` do, but not `ct/0.jpg`, which may hold many patients."""
    folder, name = fold(id).split("/")[-2:]
    return "slice" in name or bool(_SAYS_SCAN.search(folder) and re.search(r"\d", folder))


def _are_slices(pictures: Sequence[Sample], found: RawDataset, name: str) -> bool:
    folders = _grouped(
        (sample for sample in pictures if sample.id in found.within), lambda s: folder_of(s.id)
    )
    numbered = [folder for folder in folders if _usual_pattern(folder)]
    if sum(map(len, numbered)) <= len(pictures) / 2:
        return False
    is_long = statistics.median(map(len, numbered)) >= _FEWEST_SLICES_THAT_TELL
    are_named_so = all(says_scan(folder[0].id) for folder in numbered)
    if is_long and (are_named_so or found.has_a_row_each):
        return True
    examples = [f"{folder_of(folder[0].id)} ({counted(len(folder), 'file')})" for folder in numbered]
    raise InputError(
        f"The sub-folders of {name} hold numbered pictures, which may be the slices of scans or separate "
        f"images. Say which with --unit scan or --unit image:{listing(examples, 5)}"
    )


def _studies(samples: Sequence[Sample], headers: Headers) -> list[list[Sample]]:
    """The files of each study, wherever they lie. Where UIDs say nothing, folders do."""
    uids = Counter(headers.tag(sample, "StudyInstanceUID") for sample in samples)
    # Some anonymisers give each file a study UID of its own. A long run of slices is still a series.
    runs = {
        (folder_of(run[0].id), headers.tag(run[0], "PatientID"))
        for run in _grouped(samples, lambda sample: (folder_of(sample.id), headers.tag(sample, "PatientID")))
        if headers.tag(run[0], "PatientID")
        and len({_slice(sample, headers) for sample in run}) >= _FEWEST_SLICES_THAT_TELL
    }

    def study(sample: Sample) -> Hashable:
        patient, uid = headers.tag(sample, "PatientID"), headers.tag(sample, "StudyInstanceUID")
        by_folder = not uid or (uids[uid] == 1 and (folder_of(sample.id), patient) in runs)
        return patient, headers.tag(sample, "AccessionNumber"), folder_of(sample.id) if by_folder else uid

    studies = []
    for files in _grouped(samples, study):
        # Others give all files the same UIDs, and then one slice turns up in several folders.
        same_slices = _grouped(files, lambda s: (headers.tag(s, "SeriesInstanceUID"), _slice(s, headers)))
        repeats = any(len({folder_of(sample.id) for sample in same}) > 1 for same in same_slices)
        studies += _grouped(files, lambda sample: folder_of(sample.id)) if repeats else [files]
    return studies


def _slice(sample: Sample, headers: Headers) -> Hashable:
    header = headers.of(sample)
    return header and (header.instance, header.places[0].position)


def _series(study: Sequence[Sample], headers: Headers, set_aside: list[SetAside]) -> list[Sample]:
    from zoo.data.pixels.series import select_series

    _refuse_disagreement(study)
    files, others = select_series([header for sample in study if (header := headers.of(sample))])
    by_path = {str(sample.files[0]): sample for sample in study}
    set_aside += [SetAside(by_path[other.name].id, other.reason) for other in others]
    return [by_path[str(file)] for file in files]


def _numbered(folder: Sequence[Sample], set_aside: list[SetAside]) -> list[Sample]:
    """In the order of their numbers, so that 2 comes before 10."""
    from natsort import natsorted

    _refuse_disagreement(folder)
    usual = _usual_pattern(folder)
    slices: dict[str, Sample] = {}
    for sample in natsorted(folder, key=lambda sample: fold(name_of(sample.id))):
        if usual and _pattern(sample) != usual:
            set_aside.append(SetAside(sample.id, "not numbered like its scan's slices"))
        elif slices.setdefault(stem_of(sample.id), sample) is not sample:
            set_aside.append(SetAside(sample.id, "repeated slice"))
    return list(slices.values())


def _refuse_disagreement(slices: Sequence[Sample]) -> None:
    different = {(sample.labels, sample.unknown, sample.split, sample.group): sample for sample in slices}
    if len(different) > 1:
        _refuse(
            "These slices of one scan differ in label, split or patient. If slices are labelled one by one, "
            "give --unit image",
            list(different.values()),
        )


def _common_folder(ids: Sequence[str]) -> str:
    folder = folder_of(min(ids))
    while folder and not max(ids).startswith(f"{folder}/"):
        folder = folder_of(folder)
    return folder


def _as_scans(
    dataset: Dataset, stacks: Sequence[Sequence[Sample]], set_aside: Sequence[SetAside], whole: set[str]
) -> Dataset:
    """A scan's id is its folder, or its first file where the folder holds other scans too."""
    stacks = [stack for stack in stacks if stack]
    folders = [_common_folder([sample.id for sample in stack]) for stack in stacks]
    sharers = Counter(folders)
    scans = []
    for stack, folder in zip(stacks, folders, strict=True):
        is_own = folder and sharers[folder] == 1 and stack[0].id not in whole
        id = folder if is_own else min(sample.id for sample in stack)
        scans.append(replace(stack[0], id=id, files=tuple(sample.files[0] for sample in stack), regions=None))
    if any(sample.regions for sample in dataset.samples):
        dataset = noting(dataset, "Regions are not used on scans.")
    return replace(dataset, samples=tuple(scans), scans=True, set_aside=(*dataset.set_aside, *set_aside))
