"""A folder that takes its labels from the tables within it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import SetAside, Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.folders.masks import with_masks
from zoo.data.reading.manifests.keys import comparable
from zoo.data.reading.manifests.manifest import NO_ROW
from zoo.data.reading.manifests.nearby import Nearby, adding_columns
from zoo.data.reading.raw_dataset import RawDataset


def read_tables(nearby: Nearby, files: FileIndex, source: Source) -> RawDataset:
    if len(nearby.labelled) > 1:
        raise _rivals([each.table.path for each in nearby.labelled], files, source)
    found = nearby.labelled[0].read(files, source)
    used = {each.id for each in found.dataset.samples}
    counted = {comparable(each.name) for each in found.dataset.set_aside}
    unlisted = [
        SetAside(id, NO_ROW)
        for id in files.listing.images
        if id not in used and comparable(id) not in counted
    ]
    if unlisted:
        _refuse_for_a_lost_part(nearby, {each.name for each in unlisted}, files, source)
    dataset = replace(found.dataset, layout="label table", set_aside=(*found.dataset.set_aside, *unlisted))
    found = replace(found, dataset=with_masks(dataset, files.listing))
    return adding_columns(found, nearby.unlabelled, files, source)


def _refuse_for_a_lost_part(nearby: Nearby, unlisted: set[str], files: FileIndex, source: Source) -> None:
    """Only a challenge's test images are expected to have a table without labels."""
    if nearby.lacks_labels:
        raise nearby.faults[0]
    for each in nearby.unlabelled:
        if each.role in ("train", "val"):
            listed = each.read(files, replace(source, skip_missing=True)).dataset.samples
            if all(sample.id in unlisted for sample in listed):
                raise InputError(
                    f"{each.table.path} lacks the labels that {nearby.labelled[0].table.path} has. Give "
                    "them the same columns."
                )


def _rivals(paths: Sequence[Path], files: FileIndex, source: Source) -> InputError:
    ways = [command(source, labels=path, layout=None) for path in paths]
    return InputError(f"Several tables label the images of {files.root}. Choose one:{listing(ways)}")
