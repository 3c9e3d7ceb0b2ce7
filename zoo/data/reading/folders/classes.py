"""Class folders: `CLASS/`, `SPLIT/CLASS/` or `CLASS/SPLIT/`, under any wrapper folders."""

from collections.abc import Iterable
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Dataset, Role, Sample, SetAside, Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.archives import refuse_packed
from zoo.data.reading.files.locate import SECOND_COPY, second_copies
from zoo.data.reading.files.walk import Listing, ancestry, folder_of, list_files, name_of
from zoo.data.reading.folders.doubts import (
    NotClasses,
    refuse_classes_in_pieces,
    refuse_several_data_sets,
    refuse_unlike_classes,
)
from zoo.data.reading.folders.masks import with_masks
from zoo.data.reading.folders.paths import labelled_by_pattern, without_labels
from zoo.data.reading.folders.tree import FIGURE, ClassFolder, FolderTree, is_just_images
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.usable import refuse_too_many
from zoo.data.reading.words import class_key, usual_spellings


def read_class_folders(root: Path, source: Source) -> Dataset:
    """One sample for each image under the class folders, with the split if there is one.

    With `source.label_from`, that pattern gives the classes instead. A mask of the same name in a folder such
    as `infection masks` becomes the image's regions, and one in `lung masks` its lungs.
    """
    found = list_files(root)
    refuse_packed(found)
    if source.label_from:
        return labelled_by_pattern(without_labels(root, found, source), source.label_from).dataset
    return find_class_folders(root, found, source, doubting=False).dataset


def find_class_folders(root: Path, found: Listing, source: Source, *, doubting: bool) -> RawDataset:
    """`doubting` refuses folders that look like shards, patients, hospitals or copies."""
    tree = FolderTree(found)
    top = tree.unwrap("")
    copies = second_copies(found.images, tree.children[top])
    tree.children[top] = [child for child in tree.children[top] if child not in copies]
    homes = {
        home.folder: home
        for home in tree.class_folders(top)
        if not (is_just_images(home.label) or name_of(home.folder).lower() in ("unlabelled", "unlabeled"))
    }
    if source.layout != "folders":
        refuse_several_data_sets(root, tree, homes, source)
    homes = _without_unlabelled_test(homes)

    placed: list[tuple[str, ClassFolder]] = []
    set_aside = found.not_images()
    for id in found.images:
        above = list(ancestry(folder_of(id)))
        if tree.figures.intersection(above):
            set_aside.append(SetAside(id, FIGURE))
        elif home := next((homes[folder] for folder in above if folder in homes), None):
            placed.append((id, home))
        else:
            is_copy = any(folder in copies for folder in above)
            set_aside.append(SetAside(id, SECOND_COPY if is_copy else "not in a class folder"))
    if not found.images:
        raise InputError(
            f"{root} holds no image (PNG, JPEG, TIFF, DICOM, NIfTI, MetaImage, NRRD and others)."
        )
    if not placed:
        raise NotClasses(root, "")
    if doubting:
        refuse_unlike_classes(root, placed, found)

    spelling = usual_spellings(home.label for _, home in placed)
    classes = sorted(set(spelling.values()))
    if not (source.classes or source.rename):
        refuse_too_many(classes)
        if doubting:
            refuse_classes_in_pieces(classes, source)
    if not source.classes:
        _refuse_empty(root, homes, classes, source)
    if not (source.classes or source.rename):
        _refuse_other_names({home for _, home in placed})
    samples, within = [], {}
    for id, home in placed:
        labels = frozenset([spelling[home.label]])
        samples.append(Sample(id, (found.images[id],), labels, split=home.split))
        below = [folder for folder in ancestry(folder_of(id)) if len(folder) > len(home.folder)]
        if subfolders := [folder for folder in below if not is_just_images(folder)]:
            within[id] = subfolders[-1]
    dataset = Dataset(root.name, tuple(samples), tuple(classes), layout="folders", set_aside=tuple(set_aside))
    return RawDataset(with_masks(dataset, found), within=within)


def _classes_of(homes: Iterable[ClassFolder], split: Role) -> dict[str, str]:
    return {class_key(home.label): home.label for home in homes if home.split == split}


def _without_unlabelled_test(homes: dict[str, ClassFolder]) -> dict[str, ClassFolder]:
    """A challenge's test folder holds scans or patients where the training folder holds classes."""
    trained, tested = (_classes_of(homes.values(), split) for split in ("train", "test"))
    if trained and len(tested) != len(trained) and trained.keys().isdisjoint(tested):
        homes = {folder: home for folder, home in homes.items() if home.split != "test"}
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


def _refuse_empty(root: Path, homes: dict[str, ClassFolder], classes: list[str], source: Source) -> None:
    filled = set(map(class_key, classes))
    if empty := [root / folder for folder, home in homes.items() if class_key(home.label) not in filled]:
        raise InputError(
            f"Some class folders hold no image. Fill or remove them, or choose the others with\n"
            f"  {command(source, classes=tuple(classes))}\nThey are:{listing(empty)}"
        )
