"""Folders that are not classes: shards, patients, hospitals, copies, and whole data sets side by side."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from zoo.contract.class_names import is_healthy
from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.kinds import stem_of
from zoo.data.reading.files.walk import Listing, folder_of, name_of
from zoo.data.reading.folders.tree import ClassFolder, FolderTree, is_just_images
from zoo.data.reading.words import class_key, is_unfit_for_a_class, name_key, names_a_finding, words

_SHARD = re.compile(
    r"p\d\d|.*(part|batch|shard|chunk|images?|imgs?|files?|folder|dir|fold|subset|set|vol|volume|dis[ck]|cd|dvd"
    r"|archive|data|zip|tar|upload|export|download|day|week|month)\d+[a-z]?"
    r"|0[\da-f]+|(19|20)\d\d(\d\d|q\d)?"
)
_PATIENT = re.compile(r"p[ _-]?\d+", re.IGNORECASE)
_PERSON = re.compile(r"[A-Z][^\W\d_]+([ _,-]+[A-Z][^\W\d_]*){1,2}")
_PIECE = re.compile(r"[ _-]*((part|batch|shard)[ _-]?\d+|\(\d\)|copy)$", re.IGNORECASE)
_SITE = re.compile(
    r"hospital|klinik|clinic|cent(re|er)|institut|scanner|vendor|cohort|dataset|^(site|source)"
)
_COPY = {
    *("copy", "backup", "bak", "old", "original", "originals", "orig", "raw", "resized", "processed"),
    *("preprocessed", "augmented", "aug", "cropped", "normalized", "normalised", "clahe", "thumbnails"),
}
_VERSION = re.compile(r"\(\d\)$|(?<![a-z])v\d+$|(?<!\d)(128|224|256|299|320|384|512|1024)(px|x\d+)?$")
_MOST_NUMBERED_CLASSES = 20
_FEWEST_FOLDERS_OF_PATIENTS, _FEWEST_PEOPLE, _MOST_IMAGES_OF_A_PATIENT = 20, 5, 5
_FILES_TO_COMPARE = 20


class NotClasses(InputError):
    """The images can still be read without labels."""

    def __init__(self, root: Path, look_like: str) -> None:
        self.look_like = look_like
        """A public word for the folders, such as `shards`. Empty if there are none."""
        fault = f"its folders look like {look_like}, not classes" if look_like else "no class folders"
        super().__init__(
            f"{root} holds images but {fault}. Put them in one folder for each class, give a manifest with "
            "the columns path and label as DATA, join a table with --labels TABLE --key COLUMN=FIELD, or "
            "take the labels from the files' names with --label-from REGEX."
        )


def refuse_unlike_classes(root: Path, placed: Sequence[tuple[str, ClassFolder]], found: Listing) -> None:
    ids_of = defaultdict(list)
    for id, home in placed:
        ids_of[home.label].append(id)
    if look_like := _look_like(ids_of, found):
        raise NotClasses(root, look_like)


def _look_like(ids_of: Mapping[str, Sequence[str]], found: Listing) -> str | None:
    names = list(ids_of)
    if any(names_a_finding(name) and not is_unfit_for_a_class(name) for name in names):
        return None
    if len(names) > 1 and _are_copies(ids_of, found):
        return "copies of one data set"
    if _most(bool(_SHARD.fullmatch(name_key(name))) and not re.search(r"\d{5}", name) for name in names):
        return "shards"
    if _most(
        is_unfit_for_a_class(name) or bool(_PATIENT.fullmatch(name)) for name in names
    ) or _are_scattered_numbers(names):
        return "patients"
    if _most(bool(_SITE.search(name_key(name))) for name in names):
        return "hospitals or sources"
    is_thin = sum(map(len, ids_of.values())) <= _MOST_IMAGES_OF_A_PATIENT * len(names)
    fewest = _FEWEST_PEOPLE if all(map(_PERSON.fullmatch, names)) else _FEWEST_FOLDERS_OF_PATIENTS
    return "patients" if is_thin and len(names) >= fewest else None


def refuse_classes_in_pieces(classes: Sequence[str], source: Source) -> None:
    """`covid_part1` and `covid_part2` are one class."""
    whole = {name: _PIECE.sub("", name) or name for name in classes}
    if len(set(map(class_key, whole.values()))) < len(classes):
        joining = command(source, rename={old: new for old, new in whole.items() if old != new})
        raise InputError(
            f"Some folders of {source.path} look like pieces of one class. To join them, run\n  {joining}\n"
            f"and to keep them apart\n  {command(source, layout='folders')}"
        )


def _most(answers: Iterable[bool]) -> bool:
    given = list(answers)
    return sum(given) > len(given) / 2


def _are_scattered_numbers(names: Collection[str]) -> bool:
    """Numbered classes are few, and count from 0 or 1."""
    numbers = [int(name) for name in names if name.isdecimal()]
    return len(numbers) == len(names) and max(numbers) > min(max(9, len(numbers)), _MOST_NUMBERED_CLASSES)


def _names_a_copy(name: str) -> bool:
    return bool(_COPY & set(words(name)) or _VERSION.search(name.lower()))


def _are_copies(ids_of: Mapping[str, Sequence[str]], found: Listing) -> bool:
    """By their names, or by files of the same names and sizes."""
    plain = [name for name in ids_of if not _names_a_copy(name) or name.isdecimal()]
    stems = [{stem_of(name_of(id)) for id in ids[:_FILES_TO_COMPARE]} for ids in ids_of.values()]
    if not plain or (
        len(plain) == 1 and (set.intersection(*stems) or all(plain[0] in name for name in ids_of))
    ):
        return True
    first, *others = (
        {
            (name_of(id), found.images[id].stat().st_size)
            for id in ids[:_FILES_TO_COMPARE]
            if found.images[id].exists()
        }
        for ids in ids_of.values()
    )
    return len({size for _, size in first}) > 2 and all(other == first for other in others)


def refuse_several_data_sets(
    root: Path, tree: FolderTree, homes: Mapping[str, ClassFolder], source: Source
) -> None:
    """Folders that each hold classes, or a split of their own, are not classes."""
    whole = [folder for folder in homes if tree.roles(tree.unwrap(folder))]
    below = {frozenset(class_key(name_of(child)) for child in tree.children[folder]) for folder in homes}
    labels = {home.label for home in homes.values()}
    if not whole and len(labels) > 1:
        # `SITE/train/CLASS` looks like `CLASS/train/PATIENT`, but each site has the same names below it.
        parts = [folder for folder, home in homes.items() if name_of(folder) != home.label]
        repeat = len(below) == 1 and any(name.isalpha() for names in below for name in names)
        each_has_health = all(any(name.isalpha() and is_healthy(name) for name in names) for names in below)
        findings_are_below = not any(map(names_a_finding, labels)) and all(
            tree.names_findings(tree.unwrap(folder)) for folder in homes
        )
        if findings_are_below or (min(map(len, below)) > 1 and ((parts and repeat) or each_has_health)):
            whole = sorted(set(map(folder_of, parts))) or [each for each in homes if each in tree.with_images]
    if not whole:
        return
    each = [command(source, path=root / folder) for folder in whole]
    classes = {home.label for folder in whole for home in tree.class_folders(tree.unwrap(folder))}
    pattern = "|".join(sorted(re.escape(name) for name in classes if not is_just_images(name)))
    message = f"{root} holds several data sets, not class folders. "
    if 1 < len(classes) <= _MOST_NUMBERED_CLASSES and not any(_names_a_copy(name_of(each)) for each in whole):
        message += f"To read them as one, run\n  {command(source, label_from=f'/({pattern})/')}\n"
    raise InputError(
        f"{message}Give one as DATA, or merge them as [[sources]] in a suite file:{listing(each)}"
    )
