"""Class folders: `CLASS/`, `SPLIT/CLASS/` or `CLASS/SPLIT/`, under any wrapper folders."""

from collections.abc import Iterable
from pathlib import Path

from zoo.contract.class_names import is_healthy
from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Dataset, Regions, Role, Sample, SetAside, Source
from zoo.data.reading.files.archives import refuse_packed
from zoo.data.reading.files.locate import SECOND_COPY, second_copies
from zoo.data.reading.files.walk import (
    DOCUMENT_SUFFIXES,
    NOT_AN_IMAGE,
    TABLE_SUFFIXES,
    Listing,
    folder_of,
    list_files,
    name_of,
    stem_of,
)
from zoo.data.reading.folders.tree import ClassFolder, FolderTree, ancestry, is_just_images
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.usable import refuse_too_many
from zoo.data.reading.words import class_key, name_key, usual_spellings


def read_class_folders(root: Path, source: Source) -> Dataset:
    """One sample for each image under the class folders, with the split if there is one.

    A mask of the same name in a folder such as `infection masks` or `lesion_masks` becomes its regions.
    """
    return find_class_folders(root, source).dataset


def find_class_folders(root: Path, source: Source) -> RawDataset:
    found = list_files(root)
    refuse_packed(found)
    tree = FolderTree(found)
    top = tree.unwrap("")
    copies = second_copies(found.images, tree.children[top])
    tree.children[top] = [child for child in tree.children[top] if child not in copies]
    homes = {
        home.folder: home
        for home in tree.class_folders(top)
        if not (is_just_images(home.label) or name_of(home.folder).lower() in ("unlabelled", "unlabeled"))
    }
    _refuse_several_data_sets(root, tree, homes)
    homes = _without_unlabelled_test(homes)

    placed: list[tuple[str, ClassFolder]] = []
    set_aside = [
        SetAside(id, NOT_AN_IMAGE)
        for id in found.others
        if "/" in id or not id.lower().endswith(DOCUMENT_SUFFIXES)
    ]
    for id in found.images:
        above = list(ancestry(folder_of(id)))
        if home := next((homes[folder] for folder in above if folder in homes), None):
            placed.append((id, home))
        else:
            is_copy = any(folder in copies for folder in above)
            set_aside.append(SetAside(id, SECOND_COPY if is_copy else "not in a class folder"))
    if not placed:
        raise _no_classes(root, found)

    spelling = usual_spellings(home.label for _, home in placed)
    classes = sorted(set(spelling.values()))
    if not (source.classes or source.rename):
        refuse_too_many(classes)
    if not source.classes:
        _refuse_empty(root, homes, classes)
    if not (source.classes or source.rename):
        _refuse_other_names({home for _, home in placed})
    masks = _lesion_masks(found)
    samples, within = [], {}
    for id, home in placed:
        mask = masks.get(_without_kind_folder(id)) if masks else None
        samples.append(
            Sample(
                id,
                (found.images[id],),
                frozenset([spelling[home.label]]),
                split=home.split,
                regions=Regions(mask=mask) if mask else None,
            )
        )
        below = [folder for folder in ancestry(folder_of(id)) if len(folder) > len(home.folder)]
        if subfolders := [folder for folder in below if not is_just_images(folder)]:
            within[id] = subfolders[-1]
    dataset = Dataset(root.name, tuple(samples), tuple(classes), layout="folders", set_aside=tuple(set_aside))
    return RawDataset(dataset, within=within)


def _without_kind_folder(id: str) -> str:
    """What an image in `A/images/` or `A/` shares with its mask in `A/lesion masks/`."""
    folders = [part for part in id.split("/")[:-1] if not (is_just_images(part) or _marks_lesions(part))]
    return "/".join([*folders, stem_of(name_of(id))])


def _marks_lesions(folder: str) -> bool:
    """Only a folder that says so: plain `masks` are usually of the lungs."""
    name = name_key(folder)
    return "mask" in name and ("infection" in name or "lesion" in name)


def _lesion_masks(found: Listing) -> dict[str, Path]:
    marking = {
        folder for folder in set(map(folder_of, found.masks)) if any(map(_marks_lesions, folder.split("/")))
    }
    return {_without_kind_folder(id): path for id, path in found.masks.items() if folder_of(id) in marking}


def _refuse_several_data_sets(root: Path, tree: FolderTree, homes: dict[str, ClassFolder]) -> None:
    """Folders that each hold classes, or a split of their own, are not classes."""
    whole = [folder for folder in homes if tree.roles(tree.unwrap(folder))]
    below = {frozenset(class_key(name_of(child)) for child in tree.children[folder]) for folder in homes}
    if not whole and len({home.label for home in homes.values()}) > 1 and min(map(len, below)) > 1:
        # `SITE/train/CLASS` looks like `CLASS/train/PATIENT`, but each site has the same names below it.
        parts = [folder for folder, home in homes.items() if name_of(folder) != home.label]
        repeat = len(below) == 1 and any(name.isalpha() for names in below for name in names)
        each_has_health = all(any(name.isalpha() and is_healthy(name) for name in names) for names in below)
        if (parts and repeat) or each_has_health:
            whole = sorted(set(map(folder_of, parts))) or list(homes)
    if whole:
        raise InputError(
            f"{root} holds several data sets, not class folders. Give one of these as DATA, or merge them "
            f"as [[sources]] in a suite file:{listing([root / folder for folder in whole])}"
        )


def _classes_of(homes: Iterable[ClassFolder], split: Role) -> dict[str, str]:
    return {class_key(home.label): home.label for home in homes if home.split == split}


def _without_unlabelled_test(homes: dict[str, ClassFolder]) -> dict[str, ClassFolder]:
    """A challenge's test folder holds scans or patients where the training folder holds classes."""
    trained, tested = (_classes_of(homes.values(), split) for split in ("train", "test"))
    if trained and len(tested) != len(trained) and trained.keys().isdisjoint(tested):
        return {folder: home for folder, home in homes.items() if home.split != "test"}
    return homes


def _refuse_other_names(homes: set[ClassFolder]) -> None:
    """A part that lacks one training class and has an unknown one has probably renamed it."""
    trained = _classes_of(homes, "train")
    for split in ("val", "test"):
        own = _classes_of(homes, split)
        if (new := own.keys() - trained) and (absent := trained.keys() - own):
            raise InputError(
                f"The {split} folder has {', '.join(sorted(own[key] for key in new))}, where the training "
                f"folder has {', '.join(sorted(trained[key] for key in absent))}. Give each class one name, "
                "join them with --rename OLD=NEW, or list the classes with --classes."
            )


def _refuse_empty(root: Path, homes: dict[str, ClassFolder], classes: list[str]) -> None:
    filled = set(map(class_key, classes))
    if empty := [root / folder for folder, home in homes.items() if class_key(home.label) not in filled]:
        raise InputError(
            f"These class folders hold no image. Fill or remove them, or choose others with --classes:"
            f"{listing(empty)}"
        )


def _no_classes(root: Path, found: Listing) -> InputError:
    if not found.images:
        return InputError(f"{root} holds no image (PNG, JPEG, TIFF, WebP, BMP, DICOM or NIfTI).")
    tables = [root / id for id in found.others if id.lower().endswith(TABLE_SUFFIXES)]
    return InputError(
        f"{root} holds images but no class folders. Put them in one folder for each class, give a manifest "
        "with the columns path and label as DATA, or join a table with --labels TABLE --key COLUMN=FIELD."
        + (f" Tables here:{listing(tables)}" if tables else "")
    )
