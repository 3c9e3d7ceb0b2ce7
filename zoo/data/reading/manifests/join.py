"""A label table that has no paths, joined to a folder on a DICOM tag, the file's stem or its folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context
from pathlib import Path

from zoo.contract.errors import InputError, counted, listing, suggestion
from zoo.contract.samples import Dataset, Sample, SetAside, Source
from zoo.data.reading.dicom_export import Headers, dicom_keyword
from zoo.data.reading.files.archives import refuse_packed
from zoo.data.reading.files.kinds import stem_of
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import NOT_AN_IMAGE, folder_of, name_of
from zoo.data.reading.manifests.annotations import Annotations
from zoo.data.reading.manifests.columns import find_columns, open_table
from zoo.data.reading.manifests.manifest import NO_LABEL, NO_ROW, labelled
from zoo.data.reading.manifests.unnamed_labels import refuse_unnamed_labels, with_evident_labels
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.words import fold, name_key

STEM, FOLDER = "stem", "folder"


def find_joined(root: Path, labels: Path, source: Source, headers: Headers) -> RawDataset:
    column, field = _parse_key(source.key or "")
    table, files = open_table(labels, source, key=column), FileIndex(root)
    columns = with_evident_labels(
        table, find_columns(table, source, table.header[table.index(column)]), source
    )
    refuse_unnamed_labels(table, columns, source)
    annotations = Annotations(table, columns, source, files)
    refuse_packed(files.listing)
    others = [
        SetAside(id, NOT_AN_IMAGE)
        for id in (*files.listing.others, *files.listing.special)
        if root / id != labels
    ]
    each = tuple(Sample(id, (path,)) for id, path in files.listing.images.items())
    images = headers.read(Dataset(root.name, each, (), set_aside=tuple(others)))

    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, key in enumerate(table.parse(column, cells.plain)):
        rows_of[_comparable(key, field)].append(row)
    keyless = rows_of.pop("", [])
    offers = {sample.id: _offers(sample, field, headers) for sample in images.samples}
    on_disk = {key for offered in offers.values() for key in offered}
    _refuse_rounded(table, rows_of, on_disk)
    rows_of = _as_on_disk(rows_of, on_disk)
    key_of = {
        id: key for id, offered in offers.items() if (key := next((k for k in offered if k in rows_of), ""))
    }
    if not key_of:
        raise InputError(
            f"No row of {labels} meets a file under {root}. Check --key COLUMN=FIELD.\n"
            f"Column '{column}' holds:{listing(list(rows_of), 3)}\n"
            f"The files' {field} holds:{listing(sorted(on_disk), 3) or ' nothing'}"
        )
    _refuse_ambiguous(((key, offers[id][key]) for id, key in key_of.items()), field)

    met = set(key_of.values())
    described = annotations.describe({key: rows for key, rows in rows_of.items() if key in met}, {})
    samples, set_aside = [], list(images.set_aside)
    for image in images.samples:
        if row_says := described.get(key_of.get(image.id, "")):
            group = row_says.group or image.group
            merged = {**image.columns, **row_says.columns}
            samples.append(replace(row_says, id=image.id, files=image.files, group=group, columns=merged))
        else:
            set_aside.append(SetAside(image.id, NO_LABEL if image.id in key_of else NO_ROW))
    unmet = sorted([*keyless, *(row for key, rows in rows_of.items() if key not in met for row in rows)])
    set_aside += [SetAside(f"row {table.lines[row]}", "a table row that meets no image") for row in unmet]
    if unmet or len(key_of) < len(offers):
        annotations.notes.append(
            f"Unmatched in the join: {len(unmet):,} of {counted(len(table.rows), 'table row')} and "
            f"{len(offers) - len(key_of):,} of {counted(len(offers), 'image file')}."
        )
    dataset = labelled(root.name, "label table", samples, annotations, [*set_aside, *files.set_aside(source)])
    if field == STEM:
        return RawDataset(dataset, named=key_of.keys())
    return RawDataset(dataset, within=key_of, has_a_row_each=True)


def _parse_key(key: str) -> tuple[str, str]:
    column, _, field = (part.strip() for part in key.rpartition("="))
    if name_key(field) in (STEM, FOLDER):
        return column or field, name_key(field)
    if not (keyword := dicom_keyword(field)):
        common = [STEM, FOLDER, "AccessionNumber", "PatientID", "StudyInstanceUID", "SOPInstanceUID"]
        raise InputError(
            f"--key {key}: the form is COLUMN=FIELD, and '{field}' is not stem, folder or a DICOM keyword. "
            f"{suggestion(field, common)}"
        )
    return column or field, keyword


def _comparable(text: str, field: str) -> str:
    return fold(stem_of(text) if field == STEM else text).strip()


def _offers(sample: Sample, field: str, headers: Headers) -> dict[str, str]:
    """The keys under which a file may be listed, best first, each with the thing that it stands for."""
    if field == STEM:
        return {_comparable(name_of(sample.id), field): sample.id}
    if field == FOLDER:
        offers: dict[str, str] = {}
        folder = folder_of(sample.id)
        while folder:
            offers.setdefault(_comparable(name_of(folder), field), folder)
            folder = folder_of(folder)
        return offers
    key = _comparable(headers.tag(sample, field), field)
    return {key: f"patient {fold(sample.group)}" if sample.group else ""} if key else {}


def _refuse_ambiguous(meetings: Iterable[tuple[str, str]], field: str) -> None:
    things = defaultdict(set)
    for key, thing in meetings:
        things[key].add(thing)
    several = [
        f"{key}: {', '.join(sorted(own - {''})[:3])}" for key, own in things.items() if len(own - {""}) > 1
    ]
    if several:
        raise InputError(
            f"The {field} does not tell these apart, so one row would label them all. Use another --key, or "
            f"a manifest with paths:{listing(several)}"
        )


def _refuse_rounded(table: Table, rows_of: Mapping[str, list[int]], on_disk: set[str]) -> None:
    """A long number that went through a spreadsheet ends in zeros, and may then equal another's."""
    rounded = {
        f"{Context(cells.DIGITS_A_SPREADSHEET_KEEPS, rounding).create_decimal(key):f}": key
        for key in on_disk
        if key.isdecimal() and len(key) > cells.DIGITS_A_SPREADSHEET_KEEPS and key not in rows_of
        for rounding in (ROUND_DOWN, ROUND_HALF_UP)
    }
    for key, rows in rows_of.items():
        if key in rounded and key not in on_disk:
            raise table.fault(rows[0], cells.rounded_id(key))


def _as_on_disk(rows_of: Mapping[str, list[int]], on_disk: set[str]) -> dict[str, list[int]]:
    meant = cells.as_on_disk(rows_of.keys(), on_disk)
    restored: dict[str, list[int]] = defaultdict(list)
    for key, rows in rows_of.items():
        restored[meant.get(key, key)] += rows
    return dict(restored)
