"""What the rows of a manifest or label table say about their samples."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from zoo.contract.errors import InputError, counted, listing
from zoo.contract.samples import Box, Regions, Role, Sample, Source
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.manifests.columns import Columns
from zoo.data.reading.manifests.labels import Labels, read_labels
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.words import fold, role_of, usual_spellings

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Annotations:
    """A table's labels, patients, split, regions and other columns, row by row."""

    def __init__(self, table: Table, columns: Columns, source: Source, files: FileIndex) -> None:
        self.table = table
        self.labels: Labels = read_labels(table, columns.label, source)
        self.notes = [*columns.notes, *self.labels.notes]
        self._patients = self._optional(columns.patient, cells.patient_id)
        self._splits = self._optional(columns.split, _role)
        self._boxes = _boxes(table, columns)
        self._masks = self._optional(columns.mask, lambda cell: None if cells.is_blank(cell) else cell)
        self._has_regions = bool(columns.box or columns.mask)
        self._others = {name: _one_spelling_each(table.column(own)) for name, own in columns.others.items()}
        self._files = files

    def describe(self, rows_of: Mapping[Key, Sequence[int]]) -> dict[Key, Sample]:
        """Join each key's rows into a sample that lacks only its id and files. Unlabelled ones are absent."""
        described, conflicts = {}, []
        for key, rows in rows_of.items():
            rows = [row for row in rows if self.labels.rows[row] is not None]
            if rows and (what := self._conflict(rows)):
                conflicts.append(
                    f"{key}: {what} in rows {', '.join(str(self.table.lines[row]) for row in rows)}"
                )
            elif rows:
                described[key] = self._sample(rows)
        if conflicts:
            raise InputError(
                f"Rows of {self.table.path} conflict. Keep one of each, or join several findings with | in "
                f"one cell:{listing(conflicts)}"
            )
        return self._with_empty_regions(described) if self._has_regions else described

    def _optional(self, name: str | None, parse: Callable[[str], Value | None]) -> Sequence[Value | None]:
        return self.table.parse(name, parse) if name else [None] * len(self.table.rows)

    def _conflict(self, rows: Sequence[int]) -> str | None:
        if len(rows) == 1:
            return None
        # With one row for each box, each box may name its own finding.
        a_box_each = len({self._boxes[row] for row in rows} - {None}) == len(rows)
        if len({self.labels.rows[row] for row in rows}) > 1 and not a_box_each:
            return "different labels"
        for what, values in (("patients", self._patients), ("splits", self._splits), ("masks", self._masks)):
            if len({fold(value) for row in rows if (value := values[row])}) > 1:
                return f"different {what}"
        return None

    def _sample(self, rows: Sequence[int]) -> Sample:
        def first(values: Sequence[Value | None]) -> Value | None:
            return next(filter(None, map(values.__getitem__, rows)), None)

        # Rows with equal labels share their sets, which would otherwise be most of a sample's memory.
        (present, unknown), *others = {labels for row in rows if (labels := self.labels.rows[row])}
        for other in others:
            present |= other.present
            unknown = (unknown | other.unknown) - present
        boxes = tuple(sorted({box for row in rows if (box := self._boxes[row])}))
        mask: Path | None = None
        if name := first(self._masks):
            found = self._files.find(name, where=f"row {self.table.lines[rows[0]]}", mask=True)
            mask = found[1] if found else None
        return Sample(
            "",
            (),
            present,
            unknown,
            first(self._patients),
            first(self._splits),
            Regions(boxes, mask) if boxes or mask else None,
            {name: value for name, column in self._others.items() if (value := first(column))},
        )

    def _with_empty_regions(self, described: dict[Key, Sample]) -> dict[Key, Sample]:
        """A blank region says "none there", except in a class that has regions: there it is left undrawn."""
        drawn = set().union(*(sample.labels for sample in described.values() if sample.regions))
        if not any(sample.regions for sample in described.values()):
            return described
        blank: dict[bool, list[Key]] = defaultdict(list)
        for key, sample in described.items():
            if not sample.regions:
                blank[bool(sample.labels & drawn)].append(key)
        if blank[True]:
            self.notes.append(
                f"Not annotated: {counted(len(blank[True]), 'sample')} with no region, in marked classes."
            )
        return described | {key: replace(described[key], regions=Regions()) for key in blank[False]}


def _one_spelling_each(column: list[str]) -> list[str]:
    """So that `North` and `north` are one subgroup."""
    spelling = usual_spellings(column)
    return [spelling[cell] for cell in column]


def _role(cell: str) -> Role | None:
    role = role_of(cell)
    if cell and not role:
        raise ValueError(f"'{cell}' is not train, val or test. To ignore the column, give --column split=.")
    return role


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
