"""What the paths of images say, class folders apart: labels by a pattern, the split and the view."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.class_names import looks_like_id_or_free_text
from zoo.contract.errors import InputError, counted, listing
from zoo.contract.samples import Dataset, Sample, SetAside, Source
from zoo.data.reading.files.locate import SECOND_COPY, second_copies
from zoo.data.reading.files.walk import Listing, ancestry, folder_of, name_of
from zoo.data.reading.folders.masks import with_masks
from zoo.data.reading.folders.tree import FIGURE, FolderTree
from zoo.data.reading.raw_dataset import RawDataset, changing, noting, setting_aside
from zoo.data.reading.scans import says_scan
from zoo.data.reading.views import is_frontal, is_lateral
from zoo.data.reading.words import class_key, names_a_finding, role_of, roles_of_folders, usual_spellings

UNLABELLED = "unlabelled"
_USUAL_PATTERNS = (
    r"(?:^|/)([A-Za-z]+(?:[ _-][A-Za-z]+)*)[^/]*$",  # non-covid_17.png
    r"[_-]([A-Za-z]+(?:-[A-Za-z0-9]+)*|\d)\.[A-Za-z.]+$",  # 17_covid.png
    r"\d[_-]([A-Za-z]+)[_-][^/]*$",  # person1_virus_6.jpeg
)
_MOST_GUESSED_CLASSES = 12
_VIEW = re.compile(r"(?<![a-z0-9])(lateral|lat|frontal|pa|ap)(?![a-z])(?![ _-]?decub)", re.IGNORECASE)


def without_labels(root: Path, found: Listing, source: Source) -> RawDataset:
    """Every image but figures and a nested copy. A folder that is named like an id stands for a patient."""
    tree = FolderTree(found)
    copies = second_copies(found.images, tree.children[tree.unwrap("")])
    left_out = dict.fromkeys(tree.figures, FIGURE) | dict.fromkeys(copies, SECOND_COPY)
    samples, set_aside, within = [], found.not_images(), {}
    for id, path in found.images.items():
        if reason := next(filter(None, map(left_out.get, ancestry(folder_of(id)))), None):
            set_aside.append(SetAside(id, reason))
            continue
        samples.append(Sample(id, (path,)))
        folders = list(ancestry(folder_of(id)))
        if folders and (source.unit == "scan" or says_scan(id)):
            within[id] = folders[0]
    dataset = Dataset(root.name, tuple(samples), (), layout=UNLABELLED, set_aside=tuple(set_aside))
    return RawDataset(with_masks(dataset, found), within=within)


def with_folders_as_patients(found: RawDataset) -> RawDataset:
    """The highest folder that is named like an id, or else the image's own."""

    def patient(id: str) -> str | None:
        folders = list(ancestry(folder_of(id)))
        named = [folder for folder in folders if looks_like_id_or_free_text(name_of(folder))]
        return name_of(named[-1]) if named and named[-1] != top else folder_of(id) or None

    ids = [sample.id for sample in found.dataset.samples]
    top = next((folder for folder in ancestry(folder_of(min(ids))) if max(ids).startswith(f"{folder}/")), "")
    return replace(found, dataset=changing(found.dataset, lambda each: replace(each, group=patient(each.id))))


def searching(ids: Iterable[str], pattern: str, option: str) -> dict[str, str]:
    """The pattern's first group, or else its whole match, in each id that it fits."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"{option} '{pattern}' is not a regular expression: {error}.") from error
    matches = ((id, compiled.search(id)) for id in ids)
    return {
        id: text for id, match in matches if match and (text := next(filter(None, match.groups()), match[0]))
    }


def labelled_by_pattern(found: RawDataset, pattern: str) -> RawDataset:
    ids = [sample.id for sample in found.dataset.samples]
    if not (labels := searching(ids, pattern, "--label-from")):
        raise InputError(
            f"--label-from '{pattern}' finds no label in these paths. Its first group in brackets must match "
            f"the label:{listing(ids, 5)}"
        )
    spelling = usual_spellings(labels.values())
    sets = {name: frozenset([usual]) for name, usual in spelling.items()}
    dataset = setting_aside(
        found.dataset, lambda sample: None if sample.id in labels else "no label in its path"
    )
    dataset = changing(dataset, lambda sample: replace(sample, labels=sets[labels[sample.id]]))
    layout = "labels in paths" if dataset.layout == UNLABELLED else dataset.layout
    dataset = replace(dataset, classes=tuple(sorted(set(spelling.values()))), multilabel=False, layout=layout)
    return replace(found, dataset=dataset, why_unlabelled="")


def likely_pattern(ids: Sequence[str]) -> tuple[str, bool] | None:
    """A `--label-from` that gives nearly all files one of a few labels, and whether those name findings."""
    fitting = []
    for pattern in _USUAL_PATTERNS:
        counts = Counter(map(class_key, searching(ids, pattern, "").values()))
        is_few = 1 < len(counts) <= min(_MOST_GUESSED_CLASSES, len(ids) / 2)
        tells_more = not any(role_of(name) or is_frontal(name) for name in counts)
        if is_few and tells_more and counts.total() >= 0.9 * len(ids):
            fitting.append((pattern, any(map(names_a_finding, counts))))
    return max(fitting, key=lambda each: each[1], default=None)


def with_split_from_paths(dataset: Dataset) -> Dataset:
    """Where nothing else gives a split, and every image lies in a folder such as `train` or is named so."""
    if any(sample.split for sample in dataset.samples):
        return dataset
    folders = {folder: folder.split("/") for folder in {folder_of(sample.id) for sample in dataset.samples}}
    roles = roles_of_folders({name for names in folders.values() for name in names})
    of_folder = {
        folder: next(filter(None, map(roles.get, reversed(names))), None) for folder, names in folders.items()
    }
    splits = {}
    for sample in dataset.samples:
        splits[sample.id] = of_folder[folder_of(sample.id)] or role_of(
            re.split(r"[\W\d_]", name_of(sample.id))[0]
        )
        if not splits[sample.id]:
            return dataset
    if len(set(splits.values())) < 2:
        return dataset
    dataset = changing(dataset, lambda sample: replace(sample, split=splits[sample.id]))
    return noting(dataset, "The split is read from the paths.")


def with_views_from_paths(dataset: Dataset) -> Dataset:
    """As in `view1_lateral.jpg` or `PA/1.png`, unless the classes themselves are views."""
    if any(_VIEW.search(name) for name in dataset.classes):
        return dataset
    views: Mapping[str, str] = {
        sample.id: said.pop()
        for sample in dataset.samples
        if "view" not in sample.columns and len(said := set(map(_view, _VIEW.findall(sample.id)))) == 1
    }
    # A word in all paths belongs to a wrapper folder, and a stray `ap` among hashes is chance.
    kinds = set(views.values())
    if len(views) == len(dataset.samples) and len(kinds) == 1:
        return dataset
    if "lateral" not in kinds and len(views) < len(dataset.samples) / 2:
        return dataset
    dataset = changing(
        dataset,
        lambda each: (
            replace(each, columns={**each.columns, "view": views[each.id]}) if each.id in views else each
        ),
    )
    return noting(dataset, f"The view is read from the path of {counted(len(views), 'image')}.")


def _view(word: str) -> str:
    return "lateral" if is_lateral(word) else word.upper() if len(word) == 2 else word.lower()
