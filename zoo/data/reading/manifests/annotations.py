"""What the rows of a manifest or label table say about their samples."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError, counted, listing
from zoo.contract.samples import Box, Regions, Role, Sample, Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.manifests.columns import Columns, is_private, split_flag
from zoo.data.reading.manifests.labels import Labels, read_labels
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.words import fold, is_no_finding, role_of, usual_spellings
from zoo.storage.names import digest

_MOST_SUBGROUPS = 1000


class Annotations:
    """A table's labels, patients, split, regions and other columns, row by row."""

    def __init__(self, table: Table, columns: Columns, source: Source, files: FileIndex) -> None:
        self.table = table
        self.labels: Labels = read_labels(table, columns, source)
        self.notes = [*table.notes, *columns.notes, *self.labels.notes]
        self._patients = self._optional(columns.patient, cells.patient_id)
        self._splits = _splits(table, columns.split, source)
        self._boxes = _boxes(table, columns)
        self._masks, self._lungs = (
            self._optional(name, lambda cell: None if cells.is_blank(cell) else cell)
            for name in (columns.mask, columns.lungs)
        )
        self._has_regions = bool(columns.box or columns.mask)
        # Findings from several readers can be added up. One reader's class excludes another's.
        adds_up = columns.reader and (self.labels.multilabel or columns.box)
        self._readers = table.column(columns.reader) if columns.reader and adds_up else None
        self._others = {ours: _kept(table, ours, own) for ours, own in columns.others.items()}
        self._files = files

    def describe(self, rows_of: Mapping[str, Sequence[int]], paths: Mapping[str, Path]) -> dict[str, Sample]:
        """Join each key's rows into a sample, with the key as its id. Unlabelled ones are absent."""
        described, conflicts, disputed = {}, [], 0
        for key, rows in rows_of.items():
            rows = [row for row in rows if self.labels.rows[row] is not None]
            if len(rows) > 1 and (what := self._conflict(rows)):
                conflicts.append(f"{key}: {what} in rows {', '.join(map(self._place, rows))}")
            elif rows:
                described[key] = self._sample(rows, key, paths.get(key))
                disputed += self._readers_differ(rows)
        if conflicts:
            raise InputError(
                f"Rows of {self.table.path} conflict. Keep one of each, or join several findings with | in "
                f"one cell:{listing(conflicts)}"
            )
        if disputed:
            self.notes.append(
                f"A finding counts if any reader marks it. They differ on {counted(disputed, 'sample')}."
            )
        return self._with_empty_regions(described) if self._has_regions else described

    def _place(self, row: int) -> str:
        origin = self.table.origin(row)
        return f"{self.table.lines[row]}{'' if origin == self.table.path else f' of {origin}'}"

    def _optional[Value](self, name: str | None, parse: Callable[[str], Value | None]) -> list[Value | None]:
        return self.table.parse(name, parse) if name else [None] * len(self.table.rows)

    def _conflict(self, rows: Sequence[int]) -> str | None:
        # With one row for each box, each box may name its own finding.
        adds_up = self._readers or all(self._boxes[row] for row in rows)
        if len({self.labels.rows[row] for row in rows}) > 1 and not adds_up:
            return "different labels"
        for what, values in (("patients", self._patients), ("splits", self._splits), ("masks", self._masks)):
            if len({fold(value) for row in rows if (value := values[row])}) > 1:
                return f"different {what}"
        return None

    def _readers_differ(self, rows: Sequence[int]) -> bool:
        if not self._readers:
            return False
        seen: dict[str, frozenset[str]] = defaultdict(frozenset)
        for row in rows:
            if labels := self.labels.rows[row]:
                seen[self._readers[row]] |= labels.present
        return len(set(seen.values())) > 1

    def _sample(self, rows: Sequence[int], id: str, path: Path | None) -> Sample:
        first: Callable[[Sequence[Any]], Any] = (
            itemgetter(rows[0])
            if len(rows) == 1
            else lambda values: next(filter(None, map(values.__getitem__, rows)), None)
        )
        # Rows with equal labels share their sets, which would otherwise be most of a sample's memory.
        (present, unknown), *others = {labels for row in rows if (labels := self.labels.rows[row])}
        for other in others:
            present |= other.present
            unknown = (unknown | other.unknown) - present
        regions = None
        if self._has_regions:
            boxes = tuple(sorted({box for row in rows if (box := self._boxes[row])}))
            mask = self._mask(first(self._masks), rows[0])
            regions = Regions(boxes, mask) if boxes or mask else None
        return Sample(
            id,
            (path,) if path else (),
            present,
            unknown,
            first(self._patients),
            first(self._splits),
            regions,
            {name: value for name, column in self._others.items() if (value := first(column))},
            self._mask(first(self._lungs), rows[0]),
        )

    def _mask(self, name: str | None, row: int) -> Path | None:
        found = name and self._files.find(name, where=f"row {self._place(row)}", mask=True)
        return found[1] if found else None

    def _with_empty_regions(self, described: dict[str, Sample]) -> dict[str, Sample]:
        """A blank region says "none there", except in a class that has regions: there it is left undrawn."""
        if not any(sample.regions for sample in described.values()):
            return described
        marked = set().union(*(sample.labels for sample in described.values() if sample.regions))
        drawn = {name for name in marked if not is_no_finding(name)}
        blank: dict[bool, list[str]] = defaultdict(list)
        for key, sample in described.items():
            if not sample.regions:
                blank[bool(sample.labels & drawn)].append(key)
        if blank[True]:
            self.notes.append(
                f"Not annotated: {counted(len(blank[True]), 'sample')} with no region, in marked classes."
            )
        return described | {key: replace(described[key], regions=Regions()) for key in blank[False]}


def _kept(table: Table, ours: str, own: str) -> list[str]:
    if ours == "age":
        return table.parse(own, cells.years)
    if ours == "study" and is_private(own):
        return table.parse(own, lambda cell: "" if cells.is_blank(cell) else digest(cell))
    column = table.column(own)
    if len(set(column)) > _MOST_SUBGROUPS:
        return column
    spelling = usual_spellings(column)  # So that `North` and `north` are one subgroup.
    return [spelling[cell] for cell in column]


def _splits(table: Table, name: str | None, source: Source) -> list[Role | None]:
    def role(cell: str) -> Role | None:
        if cell and not role_of(cell):
            ignoring = command(source, columns={**source.columns, "split": ""})
            raise ValueError(f"'{cell}' is not train, val or test. To ignore the column, run\n  {ignoring}")
        return role_of(cell)

    if not name:
        return [None] * len(table.rows)
    if parts := split_flag(table, name):
        return table.parse(name, lambda cell: role_of(parts[cells.tick(cell) == 1]))
    return table.parse(name, role)


def _boxes(table: Table, columns: Columns) -> list[Box | None]:
    if not columns.box:
        return [None] * len(table.rows)
    marks = cells.decimal_marks(cell for name in columns.box for cell in table.column(name))
    sides = [
        table.parse(name, lambda cell: None if cells.is_blank(cell) else cells.number(cell, marks))
        for name in columns.box
    ]
    boxes: list[Box | None] = []
    for row, values in enumerate(zip(*sides, strict=True)):
        if not any(values):  # Four zeros are a common way to write no box.
            boxes.append(None)
            continue
        given = [value for value in values if value is not None]
        if len(given) < 4:
            raise table.fault(row, f"a box needs a number in each of {', '.join(columns.box)}, or in none.")
        left, top, third, fourth = given
        box = Box(left, top, third, fourth) if columns.corners else Box(left, top, left + third, top + fourth)
        if box.xmax <= box.xmin or box.ymax <= box.ymin:
            raise table.fault(
                row,
                "the box has no area. Do its columns hold x,y,width,height or xmin,ymin,xmax,ymax?",
            )
        boxes.append(box)
    is_fraction = Counter(box.xmax - box.xmin <= 1 and box.ymax - box.ymin <= 1 for box in boxes if box)
    if is_fraction[True] and not is_fraction[False]:
        raise InputError(f"The boxes in {table.path} look like fractions of the image. Give them in pixels.")
    return boxes
