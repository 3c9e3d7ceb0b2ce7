"""Where the labels of a folder come from, if it is no known data set.

Folders are classes only when nothing says otherwise: their names, a table nearby, or files of boxes.
"""

from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.contract.samples import Source
from zoo.data.reading.advice import command
from zoo.data.reading.disputes import (
    FOLDERS,
    TABLES,
    are_named_as_findings,
    folders_stand,
    refuse_for_labels_in_names,
    refuse_for_unread_tables,
    tells_the_class,
)
from zoo.data.reading.exchange import coco, voc, yolo
from zoo.data.reading.files.archives import refuse_packed
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.folders.classes import find_class_folders
from zoo.data.reading.folders.doubts import NotClasses
from zoo.data.reading.folders.paths import (
    labelled_by_pattern,
    likely_pattern,
    with_folders_as_patients,
    without_labels,
)
from zoo.data.reading.manifests.folder_tables import read_tables
from zoo.data.reading.manifests.nearby import Nearby, adding_columns, find_nearby, tables_in
from zoo.data.reading.raw_dataset import RawDataset, noting

BOX_FORMATS = {"coco": coco, "yolo": yolo, "voc": voc}
OWN_LAYOUTS = (FOLDERS, TABLES, *BOX_FORMATS)
"""The names that `--layout` takes beside those of data sets."""

_UNREAD = "A table beside the class folders cannot be read; --layout tables says why."
_IN_NAMES = "The files' names may hold labels, which --label-from '{}' reads."
_SITE_COLUMNS = ("site", "hospital", "centre", "center", "institution", "source", "scanner")


def label_folder(files: FileIndex, source: Source) -> RawDataset:
    root, found = files.root, files.listing
    if source.layout == FOLDERS:
        refuse_packed(found)
        return find_class_folders(root, found, source, doubting=False)
    nearby = find_nearby(tables_in(found), files, source)
    if source.layout == TABLES or source.label_columns or source.columns.get("label"):
        if not nearby.labelled:
            raise nearby.faults[0] if nearby.faults else _no_table(files, source)
        return read_tables(nearby, files, source)
    if source.label_from or "label" in source.columns:
        refuse_packed(found)
        labelled = without_labels(root, found, source)
        labelled = replace(labelled, why_unlabelled="--column label= leaves no labels. Leave it out.")
        if source.label_from:
            labelled = labelled_by_pattern(labelled, source.label_from)
        return adding_columns(labelled, nearby.unlabelled, files, source)
    if source.layout:
        if not (paths := BOX_FORMATS[source.layout].find(found)):
            raise InputError(f"{root} holds no {source.layout.upper()} files. Leave out --layout.")
        return _from_boxes(source.layout, paths, nearby, files, source)
    return _by_what_is_there(nearby, files, source)


def _by_what_is_there(nearby: Nearby, files: FileIndex, source: Source) -> RawDataset:
    folders: RawDataset | InputError
    try:
        folders = find_class_folders(files.root, files.listing, source, doubting=True)
    except InputError as fault:
        folders = fault
    classed = folders.dataset if isinstance(folders, RawDataset) else None
    are_findings = bool(classed and are_named_as_findings(classed.classes))
    notes = [_UNREAD] if nearby.faults else []
    for name, format in BOX_FORMATS.items():
        if paths := format.find(files.listing):
            if not are_findings:
                return _from_boxes(name, paths, nearby, files, source)
            notes.append(f"The class folders are read, not the boxes; --layout {name} reads those.")
    if nearby.labelled and not (classed and folders_stand(classed, nearby, files, source)):
        return read_tables(nearby, files, source)

    refuse_packed(files.listing)
    if not are_findings:
        refuse_for_unread_tables(classed, nearby, files, source)
    if isinstance(folders, NotClasses):
        return _unlabelled(folders, nearby, files, source)
    if isinstance(folders, InputError):
        raise folders
    folders = adding_columns(folders, [*nearby.labelled, *nearby.unlabelled], files, source)
    if not are_findings:
        if any(tells_the_class(folders.dataset, column) for column in _SITE_COLUMNS):
            return _unlabelled(NotClasses(files.root, "hospitals or sources"), nearby, files, source)
        refuse_for_labels_in_names(folders.dataset, source)
        if len(folders.dataset.classes) == 1 and (guess := likely_pattern(list(files.listing.images))):
            notes.append(_IN_NAMES.format(guess[0]))
    return replace(folders, dataset=noting(folders.dataset, *notes))


def _from_boxes(
    format: str, paths: list[Path], nearby: Nearby, files: FileIndex, source: Source
) -> RawDataset:
    return adding_columns(
        BOX_FORMATS[format].read(paths, files.afresh(), source), nearby.unlabelled, files, source
    )


def _unlabelled(fault: NotClasses, nearby: Nearby, files: FileIndex, source: Source) -> RawDataset:
    found = without_labels(files.root, files.listing, source)
    why, notes = str(fault), ["No labels were found."]
    if fault.look_like:
        notes = [f"The folders look like {fault.look_like}, not classes; --layout folders overrides this."]
        why += f" If they are classes, run\n  {command(source, layout=FOLDERS)}"
    if guess := likely_pattern([sample.id for sample in found.dataset.samples]):
        reading = command(source, label_from=guess[0])
        why = f"If the names of the files hold their labels, run\n  {reading}\n{why}"
        notes.append(_IN_NAMES.format(guess[0]))
        if guess[1]:
            raise InputError(why)
    if fault.look_like == "patients":
        found = with_folders_as_patients(found)
    found = replace(found, dataset=noting(found.dataset, *notes), why_unlabelled=why)
    return adding_columns(found, nearby.unlabelled, files, source)


def _no_table(files: FileIndex, source: Source) -> InputError:
    named = ", ".join(filter(None, [source.columns.get("label"), *source.label_columns])) or "of labels"
    return InputError(
        f"No table under {files.root} both names its images and has the columns {named}. Give a manifest as "
        "DATA, or a table with --labels TABLE."
    )
