"""Tables that lie among the images and name them: one, one for each part of the split, or several kinds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoo.contract.errors import InputError, counted
from zoo.contract.samples import Role, Sample, Source
from zoo.data.reading.files.kinds import stem_of, table_format, table_stem
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import Listing, folder_of, name_of
from zoo.data.reading.manifests.columns import Columns, UnclearTable, find_columns, open_table
from zoo.data.reading.manifests.keys import NamesOnDisk
from zoo.data.reading.manifests.manifest import describe_rows, with_ids_restored
from zoo.data.reading.manifests.unnamed_labels import with_evident_labels
from zoo.data.reading.raw_dataset import RawDataset, noting
from zoo.data.reading.tables import Table
from zoo.data.reading.words import LATER_PARTS_FIRST, name_key, role_among_words, words

_MOST_TEXTS_IN_A_FOLDER = 16
"""More are reports or boxes, one for each image."""
_MOST_TABLES = 200
_NOT_ABOUT_THE_DATA = {
    *("readme", "license", "licence", "requirements", "citation", "sha256sums", "md5sums"),
    *("submission", "predictions", "preds"),
}
_SAYS_LABELS = re.compile("label|class|annot|metadata|diagnos|finding|truth|train")
_ROWS_TO_TRY = 20


@dataclass(frozen=True)
class NearbyTable:
    """Its paths start from the data's folder."""

    table: Table
    columns: Columns
    role: Role | None = None

    def read(self, files: FileIndex, source: Source) -> RawDataset:
        return describe_rows(self.table, self.columns, files.afresh(), source, files.root.name)


@dataclass
class Nearby:
    labelled: list[NearbyTable] = field(default_factory=list)
    """Tables with the same columns are stacked, so several here are rivals."""
    unlabelled: list[NearbyTable] = field(default_factory=list)
    unrelated: list[Table] = field(default_factory=list)
    """They name no file."""
    faults: list[InputError] = field(default_factory=list)
    lacks_labels: bool = False
    """One of the tables that cannot be read is named as tables of labels are."""


def tables_in(listing: Listing) -> dict[str, Path]:
    ids = [
        id
        for id in listing.others
        if (table_format(id) or _is_loose(id)) and not _NOT_ABOUT_THE_DATA & set(words(name_of(id)))
    ]
    loose = Counter(map(folder_of, filter(_is_loose, ids)))
    stems = {stem_of(name_of(id)) for id in listing.images} if loose else set()
    ids = [
        id
        for id in ids
        if not _is_loose(id)
        or (loose[folder_of(id)] <= _MOST_TEXTS_IN_A_FOLDER and name_of(id).rpartition(".")[0] not in stems)
    ]
    # Of `a.csv` and `a.csv.gz`, the first.
    ids = [id for id in ids if id.rpartition(".")[0] not in listing.others]
    return {id: listing.others[id] for id in sorted(ids, key=lambda id: id.count("/"))[:_MOST_TABLES]}


def find_nearby(tables: dict[str, Path], files: FileIndex, source: Source) -> Nearby:
    nearby, on_disk = Nearby(), NamesOnDisk(files.listing)
    kinds: dict[tuple[str, ...], list[NearbyTable]] = defaultdict(list)
    for id, path in tables.items() if files.listing.images else ():
        try:
            table = open_table(path, source)
            own = _for(table, source)
            if not (keyed := on_disk.find_key(table, own)):
                nearby.unrelated.append(table)
                continue
            table = _from_the_top(*keyed, folder_of(id), files)
            columns = with_evident_labels(table, find_columns(table, own, keyed[1]), own)
        except InputError as fault:
            if isinstance(fault, UnclearTable) or not _is_loose(id):
                says_labels = bool(_SAYS_LABELS.search(name_of(id).lower()))
                nearby.faults.insert(0 if says_labels else len(nearby.faults), fault)
                nearby.lacks_labels |= says_labels
            continue
        found = NearbyTable(table, columns, _role(id))
        if columns.has_labels:
            kinds[name_key(columns.key), name_key(columns.label or "")].append(found)
        else:
            nearby.unlabelled.append(found)
    nearby.labelled = [_stacked(parts, source) for parts in kinds.values()]
    # A column named `label` outranks columns that merely hold ones and zeros.
    if len(nearby.labelled) > 1 and (named := [each for each in nearby.labelled if each.columns.label]):
        nearby.labelled = named
    return nearby


def adding_columns(
    found: RawDataset, tables: Iterable[NearbyTable], files: FileIndex, source: Source
) -> RawDataset:
    """Fill in the patients, split, regions and columns that the samples lack. Their labels stay."""
    dataset = found.dataset
    takes_split = "split" not in source.columns and not any(sample.split for sample in dataset.samples)
    lenient = replace(source, skip_missing=True)
    tables = sorted(tables, key=lambda each: LATER_PARTS_FIRST.index(each.role))
    has_parts = len({each.role for each in tables} - {None}) > 1
    used = unused = 0
    for each in tables:
        role = each.role if has_parts else None
        try:
            without_labels = replace(each, columns=replace(each.columns, label=None, findings=()))
            told = {sample.id: sample for sample in without_labels.read(files, lenient).dataset.samples}
        except InputError:
            unused += 1
            continue
        samples = tuple(_filled(sample, told.get(sample.id), role, takes_split) for sample in dataset.samples)
        used += samples != dataset.samples
        dataset = replace(dataset, samples=samples)
    if used:
        dataset = noting(dataset, f"Columns other than the label come from {counted(used, 'table')} nearby.")
    if unused:
        note = f"Not used, because rows conflict or fit several files: {counted(unused, 'table')} nearby."
        dataset = noting(dataset, note)
    return replace(found, dataset=dataset)


def _filled(sample: Sample, told: Sample | None, role: Role | None, takes_split: bool) -> Sample:
    if not told:
        return sample
    marked = told.regions if told.regions and (told.regions.boxes or told.regions.mask) else None
    return replace(
        sample,
        group=sample.group or told.group,
        split=sample.split or ((told.split or role) if takes_split else None),
        regions=sample.regions or marked,
        columns={**told.columns, **sample.columns},
        lungs=sample.lungs or told.lungs,
    )


def _is_loose(id: str) -> bool:
    """Most such files are no tables."""
    return id.lower().endswith((".txt", ".json"))


def _for(table: Table, source: Source) -> Source:
    """The user's names of columns hold for the tables that have them."""
    return replace(
        source,
        columns={ours: own for ours, own in source.columns.items() if not own or table.has(own)}
        | ({"label": ""} if _lacks_the_labels(table, source) else {}),
        label_columns=() if _lacks_the_labels(table, source) else source.label_columns,
    )


def _lacks_the_labels(table: Table, source: Source) -> bool:
    return not all(map(table.has, filter(None, [source.columns.get("label"), *source.label_columns])))


def _role(id: str) -> Role | None:
    names = [table_stem(name_of(id)), *reversed(id.split("/")[:-1])]
    return next(filter(None, map(role_among_words, names)), None)


def _from_the_top(table: Table, key: str, folder: str, files: FileIndex) -> Table:
    """Paths usually start beside their table."""
    table = with_ids_restored(table, key, files)
    column, at = table.column(key), table.index(key)
    tried = (
        cell.replace("\\", "/") for cell in column[:_ROWS_TO_TRY] if cell and not Path(cell).is_absolute()
    )
    if not (folder and any(files.has(f"{folder}/{cell}") for cell in tried)):
        return table
    return replace(
        table, rows=[(*row[:at], row[at] and f"{folder}/{row[at]}", *row[at + 1 :]) for row in table.rows]
    )


def _stacked(parts: Sequence[NearbyTable], source: Source) -> NearbyTable:
    if len(parts) == 1:
        return parts[0]
    has_parts = len({part.role for part in parts} - {None}) > 1
    tables = list(_each_with_its_role(parts, source)) if has_parts else [part.table for part in parts]
    table = Table.stacked(tables)
    table = replace(table, notes=(*table.notes, f"{len(tables)} tables are read as one."))
    own = _for(table, source)
    columns = find_columns(table, own, table.header[table.index(parts[0].columns.key)])
    if not columns.has_labels and (label := parts[0].columns.label):
        columns = replace(
            columns, label=label, others={k: v for k, v in columns.others.items() if v != label}
        )
    return NearbyTable(table, with_evident_labels(table, columns, own))


def _each_with_its_role(parts: Sequence[NearbyTable], source: Source) -> Iterator[Table]:
    """A table of all parts, or of training and validation together, only repeats the others."""
    joint = [part for part in parts if "trainval" in name_key(part.table.path.name)]
    has_train = any(part.role == "train" and part not in joint for part in parts)
    for part in parts:
        if part.role and not (has_train and part in joint):
            has_own = "split" in source.columns or part.columns.split
            yield part.table if has_own else part.table.adding(split=part.role)
