"""The masks that lie beside their images: of lesions, and of the lungs."""

from dataclasses import replace
from pathlib import Path

from zoo.contract.samples import Dataset, Regions, Sample
from zoo.data.reading.files.kinds import is_mask_folder, stem_of
from zoo.data.reading.files.walk import MASK_FILE, Listing, folder_of, name_of
from zoo.data.reading.folders.tree import is_just_images
from zoo.data.reading.raw_dataset import changing
from zoo.data.reading.words import name_key


def with_masks(dataset: Dataset, found: Listing) -> Dataset:
    """Only a name that says what it marks counts: plain `masks` could be of either."""
    lesions: dict[str, Path] = {}
    lungs: dict[str, Path] = {}
    marks = {folder: _what_is_marked(folder) for folder in set(map(folder_of, found.masks))}
    for id, path in found.masks.items():
        named = MASK_FILE.fullmatch(stem_of(id))
        if marks[folder_of(id)] == "lesions":
            lesions[_without_kind_folder(id)] = path
        elif marks[folder_of(id)] == "lungs" or (named and name_key(named[2] or "") == "lung"):
            lungs[_without_kind_folder(named[1] if named else id)] = path

    def masked(sample: Sample) -> Sample:
        shared = _without_kind_folder(sample.id)
        regions = sample.regions or (Regions(mask=lesions[shared]) if shared in lesions else None)
        return replace(sample, regions=regions, lungs=sample.lungs or lungs.get(shared))

    return changing(dataset, masked) if lesions or lungs else dataset


def _what_is_marked(folder: str) -> str | None:
    names = [name for part in folder.split("/") if "mask" in (name := name_key(part))]
    if any("infection" in name or "lesion" in name for name in names):
        return "lesions"
    whole = [name for name in names if "left" not in name and "right" not in name]
    return "lungs" if any("lung" in name for name in whole) else None


def _without_kind_folder(id: str) -> str:
    """What an image in `A/images/` or `A/` shares with its mask in `A/lesion masks/`."""
    folders = [part for part in id.split("/")[:-1] if not (is_just_images(part) or is_mask_folder(part))]
    return "/".join([*folders, stem_of(name_of(id))])
