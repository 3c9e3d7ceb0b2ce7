"""A manifest: a table with a row for each image, scan or box."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Dataset, Sample, SetAside, Source
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import list_files
from zoo.data.reading.manifests.annotations import Annotations
from zoo.data.reading.manifests.columns import open_table
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.words import name_key

NO_LABEL = "no label in the table"
_SAYS_NOTHING = {"manifest", "labels", "metadata", "data", "index"}


def find_manifest(path: Path, root: Path, source: Source) -> RawDataset:
    """Read a manifest whose paths start from `root`."""
    table, columns = open_table(path, source)
    files = FileIndex(root)
    annotations = Annotations(table, columns, source, files)
    rows_of: dict[str, list[int]] = defaultdict(list)
    paths: dict[str, Path] = {}
    set_aside = []
    by_cell: dict[str, list[int]] = defaultdict(list)
    for row, cell in enumerate(table.column(columns.key)):
        if cell:
            by_cell[cell].append(row)
        elif source.skip_missing or annotations.labels.rows[row] is None:
            set_aside.append(SetAside(f"row {table.lines[row]}", "a table row with no path"))
        else:
            raise table.fault(
                row, "there is no path. Fill it in, or give --skip-missing to leave the row out."
            )
    for cell, rows in by_cell.items():
        if all(annotations.labels.rows[row] is None for row in rows):
            set_aside.append(SetAside(cell, NO_LABEL))
        elif found := files.find(cell, where=f"row {table.lines[rows[0]]}"):
            paths[found[0]] = found[1]
            rows_of[found[0]] += rows

    samples, empty = [], []
    named: set[str] = set()
    within: dict[str, str] = {}
    for id, described in annotations.describe(rows_of).items():
        if not paths[id].is_dir():
            samples.append(replace(described, id=id, files=(paths[id],)))
            named.add(id)
        elif inside := list_files(paths[id]).images:
            samples += [replace(described, id=f"{id}/{name}", files=(file,)) for name, file in inside.items()]
            within.update((f"{id}/{name}", id) for name in inside)
        else:
            empty.append(id)
    if empty and not source.skip_missing:
        raise InputError(
            f"These folders of {path} hold no image. Fill them, or give --skip-missing:{listing(empty)}"
        )
    set_aside += [*files.set_aside(source), *(SetAside(id, "a folder with no image") for id in empty)]
    name = root.name if name_key(path.stem) in _SAYS_NOTHING else path.stem
    return RawDataset(
        labelled(name, "manifest", samples, annotations, set_aside), named, within, has_a_row_each=True
    )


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
