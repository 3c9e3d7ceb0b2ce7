"""Where the labels of a folder come from, if it is no known data set.

Folders are classes only when nothing says otherwise: their names, a table nearby, or files of boxes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.class_names import is_negative
from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Dataset, SetAside, Source
from zoo.data.reading.advice import command
from zoo.data.reading.exchange import coco, voc, yolo
from zoo.data.reading.files.archives import refuse_packed
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.folders.classes import find_class_folders
from zoo.data.reading.folders.doubts import NotClasses
from zoo.data.reading.folders.masks import with_masks
from zoo.data.reading.folders.paths import (
    labelled_by_pattern,
    likely_pattern,
    searching,
    with_folders_as_patients,
    without_labels,
)
from zoo.data.reading.manifests.keys import comparable
from zoo.data.reading.manifests.manifest import NO_ROW
from zoo.data.reading.manifests.nearby import Nearby, NearbyTable, adding_columns, find_nearby, tables_in
from zoo.data.reading.manifests.suggestions import commands_for_tables_above, commands_to_join
from zoo.data.reading.manifests.unnamed_labels import label_options
from zoo.data.reading.raw_dataset import RawDataset, noting
from zoo.data.reading.words import class_key, names_a_finding

FOLDERS, TABLES = "folders", "tables"
BOX_FORMATS = {"coco": coco, "yolo": yolo, "voc": voc}
OWN_LAYOUTS = (FOLDERS, TABLES, *BOX_FORMATS)
"""The names that `--layout` takes beside those of data sets."""

_UNREAD = "A table beside the class folders cannot be read; --layout tables says why."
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
        return _from_tables(nearby, files, source)
    if source.label_from or "label" in source.columns:
        refuse_packed(found)
        labelled = without_labels(root, found, source)
        labelled = replace(labelled, why_unlabelled="--column label= leaves no labels. Leave it out.")
        if source.label_from:
            labelled = labelled_by_pattern(labelled, source.label_from)
        return adding_columns(labelled, nearby.unlabelled, files, source)

    try:
        folders, fault = find_class_folders(root, found, source, doubting=True), None
    except InputError as error:
        folders, fault = None, error
    are_findings = bool(folders and _are_findings(folders.dataset.classes))
    for name, format in BOX_FORMATS.items():
        if source.layout in (None, name) and (paths := format.find(found)):
            if folders and are_findings and not source.layout:
                note = f"The class folders are read, not the boxes; --layout {name} reads those."
                folders = replace(folders, dataset=noting(folders.dataset, note))
                continue
            return adding_columns(
                format.read(paths, files.afresh(), source), nearby.unlabelled, files, source
            )
    if source.layout:
        raise InputError(f"{root} holds no {source.layout.upper()} files. Leave out --layout.")
    if nearby.labelled and not (folders and _folders_stand(folders.dataset, nearby, files, source)):
        return _from_tables(nearby, files, source)

    refuse_packed(found)
    if not are_findings:
        _refuse_for_unread_tables(folders.dataset if folders else None, nearby, files, source)
        if folders:
            _refuse_for_labels_in_names(folders.dataset, source)
    if folders:
        folders = adding_columns(folders, [*nearby.labelled, *nearby.unlabelled], files, source)
        if are_findings or not any(_tells_the_class(folders.dataset, column) for column in _SITE_COLUMNS):
            return replace(folders, dataset=noting(folders.dataset, _UNREAD)) if nearby.faults else folders
        fault = NotClasses(root, "hospitals or sources")
    if not isinstance(fault, NotClasses):
        raise fault or InputError(f"{root} cannot be read.")
    return adding_columns(unlabelled_because(fault, files, source), nearby.unlabelled, files, source)


def unlabelled_because(fault: NotClasses, files: FileIndex, source: Source) -> RawDataset:
    found = without_labels(files.root, files.listing, source)
    why, notes = str(fault), ["No labels were found."]
    if fault.look_like:
        notes = [f"The folders look like {fault.look_like}, not classes; --layout folders overrides this."]
        why += f" If they are classes, run\n  {command(source, layout=FOLDERS)}"
    if guess := likely_pattern([sample.id for sample in found.dataset.samples]):
        reading = command(source, label_from=guess[0])
        why = f"If the names of the files hold their labels, run\n  {reading}\n{why}"
        notes.append(f"The files' names may hold labels, which --label-from '{guess[0]}' reads.")
        if guess[1]:
            raise InputError(why)
    if fault.look_like == "patients":
        found = with_folders_as_patients(found)
    return replace(found, dataset=noting(found.dataset, *notes), why_unlabelled=why)


def _are_findings(classes: Sequence[str]) -> bool:
    """One name that chest data usually has is enough, but one folder alone may be a wrapper."""
    return len(classes) > 1 and any(
        names_a_finding(name) or (is_negative(name) and not name[0].isdecimal()) for name in classes
    )


def _from_tables(nearby: Nearby, files: FileIndex, source: Source) -> RawDataset:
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


def _no_table(files: FileIndex, source: Source) -> InputError:
    named = ", ".join(filter(None, [source.columns.get("label"), *source.label_columns])) or "of labels"
    return InputError(
        f"No table under {files.root} both names its images and has the columns {named}. Give a manifest as "
        "DATA, or a table with --labels TABLE."
    )


def _folders_stand(folders: Dataset, nearby: Nearby, files: FileIndex, source: Source) -> bool:
    """Whether the class folders give the labels although tables do too. The user settles a dispute."""
    if len(folders.classes) < 2:
        return False
    in_folder = {sample.id: min(sample.labels) for sample in folders.samples}
    are_findings = _are_findings(folders.classes)
    for each in nearby.labelled:
        try:
            told = each.read(files, replace(source, skip_missing=True, classes=(), rename={})).dataset
        except InputError:
            if are_findings:
                continue  # It is counted as unused.
            return False
        pairs = {(in_folder[sample.id], sample.labels) for sample in told.samples if sample.id in in_folder}
        divides_the_classes = len({labels for _, labels in pairs}) == len(pairs)
        is_the_same = divides_the_classes and len({folder for folder, _ in pairs}) == len(pairs)
        keys = set(map(class_key, folders.classes))
        shares_names = bool(keys & set(map(class_key, told.classes)))
        swaps_names = any(
            class_key(name) in keys - {class_key(folder)}
            for folder, labels in pairs
            for name in labels
            if len(labels) == 1
        )
        if are_findings:
            # Ones and zeros that are not named as findings are facts such as `died`, not labels.
            is_beside_the_point = (
                not each.columns.label and not _are_findings(told.classes) and not shares_names
            )
            agrees = (divides_the_classes and not swaps_names) or is_beside_the_point
        else:
            is_numbered = all(map(str.isdecimal, folders.classes))
            agrees = is_the_same and not swaps_names and (is_numbered or not _are_findings(told.classes))
            if not (agrees or shares_names) and len(told.samples) >= len(in_folder) / 2:
                return False
        if not agrees:
            raise InputError(
                f"{each.table.path} gives other labels than the folders of {files.root} do. To read the "
                f"table, run\n  {command(source, layout=TABLES)}\nand to read the folders\n  "
                f"{command(source, layout=FOLDERS)}"
            )
    return True


def _tells_the_class(dataset: Dataset, column: str) -> bool:
    pairs = {(sample.labels, sample.columns.get(column)) for sample in dataset.samples}
    return len(pairs) == len({value for _, value in pairs if value}) == len(dataset.classes) > 1


def _refuse_for_unread_tables(
    folders: Dataset | None, nearby: Nearby, files: FileIndex, source: Source
) -> None:
    """Folders of unfamiliar names do not outrank a table that may hold the labels."""
    if nearby.labelled:
        return
    ways = [way for each in nearby.unlabelled for way in _commands_for(each, folders, files, source)]
    ways = (
        ways
        or commands_to_join(nearby.unrelated, files, source)
        or commands_for_tables_above(folders, files, source)
    )
    has_classes = folders and len(folders.classes) > 1
    otherwise = (
        f"\nIf the folders are the classes, run\n  {command(source, layout=FOLDERS)}" if has_classes else ""
    )
    if ways:
        raise InputError(
            f"A table names the images of {files.root}, and may hold their labels. Say how to read it:"
            f"{listing(list(dict.fromkeys(ways)), 5)}{otherwise}"
        )
    if nearby.lacks_labels or (nearby.faults and not has_classes):
        raise InputError(f"{nearby.faults[0]}{otherwise}")


def _refuse_for_labels_in_names(folders: Dataset, source: Source) -> None:
    """Nor do they outrank findings in the files' names, unless those only repeat or divide them."""
    ids = [sample.id for sample in folders.samples]
    pattern, are_findings = likely_pattern(ids) or ("", False)
    named = searching(ids, pattern, "") if are_findings else {}
    pairs = {(sample.labels, class_key(named[sample.id])) for sample in folders.samples if sample.id in named}
    if len({name for _, name in pairs}) < len(pairs) or (pairs and len(folders.classes) == 1):
        raise InputError(
            f"The names of the files in {source.path} hold other labels than its folders do. To read the "
            f"names, run\n  {command(source, label_from=pattern)}\nand to read the folders\n"
            f"  {command(source, layout=FOLDERS)}"
        )


def _commands_for(
    nearby: NearbyTable, folders: Dataset | None, files: FileIndex, source: Source
) -> Iterator[str]:
    options = list(label_options(nearby.table, nearby.columns, source))
    if folders and options:
        told = adding_columns(RawDataset(folders), [nearby], files, source).dataset
        if any(
            _tells_the_class(told, column)
            for column, own in nearby.columns.others.items()
            if own in nearby.columns.spare
        ):
            return  # The table repeats the folders.
    yield from (command(source, **option) for option in options)
