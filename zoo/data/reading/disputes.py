"""Class folders against what else could give the labels: a table, or the names of the files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from zoo.contract.class_names import is_negative
from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Dataset, Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.folders.paths import likely_pattern, searching
from zoo.data.reading.manifests.nearby import Nearby, NearbyTable, adding_columns
from zoo.data.reading.manifests.suggestions import commands_for_tables_above, commands_to_join
from zoo.data.reading.manifests.unnamed_labels import label_options
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.words import class_key, names_a_finding

FOLDERS, TABLES = "folders", "tables"
"""The layouts with which a user settles it."""


def are_named_as_findings(classes: Sequence[str]) -> bool:
    """One name that chest data usually has is enough, but one folder alone may be a wrapper."""
    return len(classes) > 1 and any(
        names_a_finding(name) or (is_negative(name) and not name[0].isdecimal()) for name in classes
    )


def folders_stand(folders: Dataset, nearby: Nearby, files: FileIndex, source: Source) -> bool:
    """Whether the class folders give the labels although tables do too. The user settles a dispute."""
    if len(folders.classes) < 2:
        return False
    in_folder = {sample.id: min(sample.labels) for sample in folders.samples}
    are_findings = are_named_as_findings(folders.classes)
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
                not each.columns.label and not are_named_as_findings(told.classes) and not shares_names
            )
            agrees = (divides_the_classes and not swaps_names) or is_beside_the_point
        else:
            is_numbered = all(map(str.isdecimal, folders.classes))
            agrees = (
                is_the_same and not swaps_names and (is_numbered or not are_named_as_findings(told.classes))
            )
            if not (agrees or shares_names) and len(told.samples) >= len(in_folder) / 2:
                return False
        if not agrees:
            raise InputError(
                f"{each.table.path} gives other labels than the folders of {files.root} do. To read the "
                f"table, run\n  {command(source, layout=TABLES)}\nand to read the folders\n  "
                f"{command(source, layout=FOLDERS)}"
            )
    return True


def tells_the_class(dataset: Dataset, column: str) -> bool:
    pairs = {(sample.labels, sample.columns.get(column)) for sample in dataset.samples}
    return len(pairs) == len({value for _, value in pairs if value}) == len(dataset.classes) > 1


def refuse_for_unread_tables(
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


def refuse_for_labels_in_names(folders: Dataset, source: Source) -> None:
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
            tells_the_class(told, column)
            for column, own in nearby.columns.others.items()
            if own in nearby.columns.spare
        ):
            return  # The table repeats the folders.
    yield from (command(source, **option) for option in options)
