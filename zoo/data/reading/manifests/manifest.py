"""A manifest: a table with a row for each image, scan or box."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Dataset, Sample, SetAside, Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.kinds import table_stem
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import list_files
from zoo.data.reading.manifests.annotations import Annotations
from zoo.data.reading.manifests.columns import Columns, UnclearTable, find_columns, named_like, open_table
from zoo.data.reading.manifests.keys import NamesOnDisk
from zoo.data.reading.manifests.unnamed_labels import refuse_unnamed_labels, with_evident_labels
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.tables import Table
from zoo.data.reading.words import name_key

NO_LABEL = "no label in the table"
NO_ROW = "no row in the label table"
_SAYS_NOTHING = {"manifest", "labels", "metadata", "data", "index"}
_ROWS_TO_TRY = 20


def find_manifest(path: Path, root: Path, source: Source) -> RawDataset:
    """Read a manifest whose paths start from `root`."""
    files = FileIndex(root)
    table, key = _keyed(open_table(path, source), files, source)
    columns = with_evident_labels(table, find_columns(table, source, key), source)
    refuse_unnamed_labels(table, columns, source)
    stem = table_stem(path.name)
    found = describe_rows(
        table, columns, files, source, root.name if name_key(stem) in _SAYS_NOTHING else stem
    )
    if columns.has_labels:
        return found
    names = ", ".join(filter(None, table.header))
    why = f"{path} has no column 'label'; its columns are {names}. Name it with --column label=NAME."
    return replace(found, why_unlabelled=why)


def is_manifest(path: Path, source: Source) -> bool:
    """Whether a table names its columns of paths and labels, or the user does."""
    table = open_table(path, source)
    has_labels = source.label_columns or source.label_from or named_like("label", table, source)
    return bool(has_labels and named_like("path", table, source))


def _keyed(table: Table, files: FileIndex, source: Source) -> tuple[Table, str]:
    """The folder is listed only if no column's name tells, or if the files are named by numbers."""
    named = named_like("path", table, source)
    if len(named) == 1:
        key = named[0]
    elif found := NamesOnDisk(files.listing).find_key(table, source):
        table, key = found
    elif named:
        ways = [command(source, columns={**source.columns, "path": own}) for own in named]
        raise UnclearTable(f"{table.path} has several columns that could be the path:{listing(ways)}")
    else:
        raise UnclearTable(
            f"No column of {table.path} names files under {files.root}; its columns are "
            f"{', '.join(filter(None, table.header))}. Give the images' folder as DATA and the table with "
            "--labels, and add --key COLUMN=FIELD if a column holds a DICOM tag."
        )
    return with_ids_restored(table, key, files), key


def with_ids_restored(table: Table, key: str, files: FileIndex) -> Table:
    column = table.column(key)
    if not any(cell[:1].isdecimal() and cell[-1].isdecimal() for cell in column[:_ROWS_TO_TRY]):
        return table
    at, restored = table.index(key), NamesOnDisk(files.listing).restored(column)
    rows = [(*row[:at], cell, *row[at + 1 :]) for row, cell in zip(table.rows, restored, strict=True)]
    return replace(table, rows=rows)


def describe_rows(table: Table, columns: Columns, files: FileIndex, source: Source, name: str) -> RawDataset:
    annotations = Annotations(table, columns, source, files)
    written = table.column(columns.key)
    with_label = {cell for cell, labels in zip(written, annotations.labels.rows, strict=True) if labels}
    set_aside = [
        SetAside(cell, NO_LABEL) for cell in dict.fromkeys(written) if cell and cell not in with_label
    ]
    rows_of: dict[str, list[int]] = defaultdict(list)
    paths: dict[str, Path] = {}
    for row, cell in enumerate(written):
        if not cell:
            if annotations.labels.rows[row] is not None and not source.skip_missing:
                skipping = command(source, skip_missing=True)
                raise table.fault(row, f"there is no path. Fill it in, or leave the row out:\n  {skipping}")
            set_aside.append(SetAside(f"row {table.lines[row]}", "a table row with no path"))
        elif cell in with_label and (
            found := files.find(cell, where=f"row {table.lines[row]}", hints=_hints(table, row))
        ):
            paths[found[0]] = found[1]
            rows_of[found[0]].append(row)

    described = annotations.describe(rows_of, paths)
    set_aside += [SetAside(id, NO_LABEL) for id in rows_of if id not in described]
    samples, empty = [], []
    named: set[str] = set()
    within: dict[str, str] = {}
    for id, sample in described.items():
        if not files.is_folder(id):
            samples.append(sample)
            named.add(id)
        elif inside := list_files(paths[id]).images:
            samples += [replace(sample, id=f"{id}/{name}", files=(file,)) for name, file in inside.items()]
            within.update((f"{id}/{name}", id) for name in inside)
        else:
            empty.append(id)
    if empty and not source.skip_missing:
        raise InputError(
            f"These folders of {table.path} hold no image. Fill them, or give --skip-missing:{listing(empty)}"
        )
    set_aside += [*files.set_aside(source), *(SetAside(id, "a folder with no image") for id in empty)]
    dataset = labelled(name, "manifest", samples, annotations, set_aside)
    return RawDataset(dataset, named, within, has_a_row_each=True)


def _hints(table: Table, row: int) -> Iterator[str]:
    yield from table.rows[row]
    yield table.origin(row).parent.name


def labelled(
    name: str, layout: str, samples: Sequence[Sample], annotations: Annotations, set_aside: Iterable[SetAside]
) -> Dataset:
    return Dataset(
        name,
        tuple(samples),
        annotations.labels.classes,
        multilabel=annotations.labels.multilabel or any(len(sample.labels) > 1 for sample in samples),
        layout=layout,
        notes=tuple(annotations.notes),
        set_aside=tuple(set_aside),
    )
