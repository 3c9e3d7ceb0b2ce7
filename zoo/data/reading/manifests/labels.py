"""A table's labels: names in one column, or one column for each finding."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from zoo.contract.class_names import is_healthy
from zoo.contract.errors import InputError, counted
from zoo.contract.samples import Source
from zoo.data.reading.advice import command
from zoo.data.reading.manifests.columns import Columns
from zoo.data.reading.manifests.label_cells import divide, is_list
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.words import is_no_finding, name_key, usual_spellings

_ROWS_THAT_OUTWEIGH_ONE = 10


class RowLabels(NamedTuple):
    present: frozenset[str]
    unknown: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Labels:
    rows: Sequence[RowLabels | None]
    """`None` for a row with no label."""
    classes: tuple[str, ...]
    multilabel: bool
    notes: tuple[str, ...]


def read_labels(table: Table, columns: Columns, source: Source) -> Labels:
    if columns.label:
        return _named_labels(table, columns.label, source)
    if not columns.findings:
        return Labels([RowLabels(frozenset())] * len(table.rows), (), False, ())
    labels = read_findings(table, columns.findings, source)
    if len(columns.findings) == 1:
        # Among several findings `NA` is how R writes a blank. Alone, it is no label.
        is_missing = table.parse(columns.findings[0], cells.is_missing)
        labels = replace(
            labels, rows=[None if no else row for row, no in zip(labels.rows, is_missing, strict=True)]
        )
    return labels if columns.reader else _as_one_of_them(labels)


def read_findings(table: Table, names: Sequence[str], source: Source) -> Labels:
    """Multi-label rows from columns of 1, 0, -1 and blanks. `source.uncertain` says what -1 is."""
    names = [name for name in dict.fromkeys(names) if len(names) == 1 or not is_no_finding(name)]
    ticks = [table.parse(name, cells.tick) for name in names]
    meaning = {"ignore": -1, "positive": 1, "negative": 0}[source.uncertain]

    def labels(row: tuple[int | None, ...]) -> RowLabels:
        values = {name: meaning if value == -1 else value for name, value in zip(names, row, strict=True)}
        return RowLabels(*(frozenset(name for name in names if values[name] == kind) for kind in (1, -1)))

    rows = list(zip(*ticks, strict=True))
    known = {row: labels(row) for row in set(rows)}
    uncertain, blank = (sum(column.count(value) for column in ticks) for value in (-1, None))
    read_as = "unknown" if source.uncertain == "ignore" else source.uncertain
    note = (
        f"Of the table's {counted(len(rows) * len(names), 'label cell')}, {uncertain:,} uncertain (-1) are "
        f"read as {read_as} and {blank:,} blank as negative."
    )
    return Labels([known[row] for row in rows], tuple(sorted(names)), True, (note,))


def _as_one_of_them(labels: Labels) -> Labels:
    """Columns of which each row ticks exactly one are classes. Roboflow has a column for rows with none."""
    none = {name for name in labels.classes if name_key(name) in ("unlabeled", "unlabelled")}
    classes = tuple(name for name in labels.classes if name not in none)
    rows = [None if row and row.present & none else row for row in labels.rows] if none else labels.rows
    if len(classes) > 1 and all(len(row.present) == 1 and not row.unknown for row in set(rows) if row):
        return Labels(
            rows, classes, False, ("Each row ticks one label column, so they are read as classes.",)
        )
    return replace(labels, rows=rows, classes=classes)


def _named_labels(table: Table, column: str, source: Source) -> Labels:
    written = table.column(column)
    divided = divide(written, source.rename, source.classes)
    if divided.unclear:
        row = next(row for row, cell in enumerate(written) if divided.labels[cell] == divided.unclear)
        raise _one_or_several(table, row, written[row], divided.unclear, source)
    rows = table.parse(column, lambda cell: tuple(map(cells.plain, divided.labels[cell])))
    counts = Counter(rows)
    missing = {names for names in counts if len(names) == 1 and cells.is_missing(names[0])}
    spelling = usual_spellings(name for names in rows if names not in missing for name in names)
    sets = {names: frozenset(spelling[name] for name in names) for names in counts.keys() - missing}
    several = sum(counts[names] for names, labels in sets.items() if len(labels) > 1)
    has_empty_lists = any(is_list(cell) and not names for cell, names in divided.labels.items())
    # A blank says "no finding" only in multi-label data that has no other way to say so.
    is_a_slip = several == 1 and len(rows) - counts[()] >= _ROWS_THAT_OUTWEIGH_ONE
    blank_is_negative = several and not (is_a_slip or has_empty_lists or any(map(is_healthy, spelling)))
    known = {names: RowLabels(labels) for names, labels in sets.items()}
    labels = [
        known.get(names) if names or blank_is_negative or is_list(cell) else None
        for names, cell in zip(rows, written, strict=True)
    ]
    notes = []
    if blank_is_negative and counts[()]:
        notes.append(f"Read as no finding: {counted(counts[()], 'blank label')}.")
    if several and "|" not in "".join(divided.labels):
        notes.append(f"Read as several findings: the label of {counted(several, 'row')}.")
    if divided.kept_commas:
        notes.append(
            f"Read as one class each, although they hold a comma: {counted(divided.kept_commas, 'label')}. "
            "--rename 'A, B=A|B' divides one."
        )
    classes = tuple(sorted(set(spelling.values())))
    return Labels(labels, classes, bool(several) or has_empty_lists, tuple(notes))


def _one_or_several(table: Table, row: int, cell: str, parts: Sequence[str], source: Source) -> InputError:
    several, one = (command(source, rename={**source.rename, cell: new}) for new in ("|".join(parts), cell))
    return table.fault(
        row, f"'{cell}' may be several labels or one. For several, run\n  {several}\nand for one\n  {one}"
    )
