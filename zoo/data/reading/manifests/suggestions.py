"""Commands that would read a table which is not used unasked: it lies outside the folder, or needs a join."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError
from zoo.contract.samples import Dataset, Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.kinds import kind_by_content, table_format
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import entries
from zoo.data.reading.manifests.columns import find_columns
from zoo.data.reading.manifests.nearby import NearbyTable, find_nearby
from zoo.data.reading.manifests.unnamed_labels import label_options, with_evident_labels
from zoo.data.reading.tables import Table

_KEYS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "AccessionNumber", "PatientID")
_FILES_TO_TRY = 20
_MOST_TABLES_ABOVE, _LARGEST_TABLE_ABOVE = 10, 100_000_000


def commands_to_join(tables: Sequence[Table], files: FileIndex, source: Source) -> list[str]:
    """For tables with a column that holds a tag of the DICOM files."""
    paths = list(files.listing.images.values()) if tables else []
    tried = [path for path in paths[:: 1 + len(paths) // _FILES_TO_TRY] if kind_by_content(path) == "dicom"]
    if not tried:
        return []
    from zoo.data.pixels.dicom_headers import read_header

    headers = [read_header(path) for path in tried]
    ways = []
    for table in tables:
        values = {
            own: set(map(_comparable, table.column(own)))
            for own in table.header
            if table.header.count(own) == 1
        }
        met = {
            (own, keyword): len(({_comparable(header.tag(keyword)) for header in headers} - {""}) & cells)
            for keyword in _KEYS
            for own, cells in values.items()
            if own
        }
        own, keyword = max(met, key=met.__getitem__)
        if met[own, keyword] >= min(2, len(table.rows)):
            joined = replace(source, labels=table.path, key=f"{own}={keyword}")
            columns = with_evident_labels(table, find_columns(table, joined, own), joined)
            ways += [command(joined, **option) for option in _options(NearbyTable(table, columns), joined)]
    return ways


def commands_for_tables_above(folders: Dataset | None, files: FileIndex, source: Source) -> list[str]:
    """For a folder of images that was given without the table beside it."""
    try:
        above = [Path(entry.path) for entry in entries(files.root.parent) if table_format(entry.name)]
    except InputError:
        return []
    small = [path for path in above if path.is_file() and path.stat().st_size <= _LARGEST_TABLE_ABOVE]
    in_folder = {sample.id: sample.labels for sample in folders.samples} if folders else {}
    ways = []
    for path in small[:_MOST_TABLES_ABOVE]:
        nearby = find_nearby({path.name: path}, files, source)
        for each in (*nearby.labelled, *nearby.unlabelled):
            names = each.table.column(each.columns.key)
            # Bare numbers could belong to any other data in that place.
            if all(map(str.isdecimal, names)):
                continue
            try:
                told = each.read(files, replace(source, skip_missing=True)).dataset
            except InputError:
                continue
            pairs = {(in_folder.get(sample.id), sample.labels) for sample in told.samples}
            if (
                folders
                and len(folders.classes) > 1
                and (not told.classes or len(pairs) == len(told.classes) == len(folders.classes))
            ):
                continue  # It has no labels to set against the folders', or the same.
            ways += [command(source, labels=path, **option) for option in _options(each, source)]
    return ways


def _options(nearby: NearbyTable, source: Source) -> Iterator[dict[str, Any]]:
    yield from [{}] if nearby.columns.has_labels else label_options(nearby.table, nearby.columns, source)


def _comparable(id: str) -> str:
    return id.lstrip("0").lower()
