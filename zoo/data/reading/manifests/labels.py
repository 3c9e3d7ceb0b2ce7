"""A table's labels: names in one column, or one column for each finding."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zoo.contract.errors import counted
from zoo.contract.samples import Source
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.words import class_key, is_no_finding, usual_spellings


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


def read_labels(table: Table, column: str | None, source: Source) -> Labels:
    return _named_labels(table, column) if column else read_findings(table, source.label_columns, source)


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
    counts = Counter(value for column in ticks for value in column)
    read_as = "unknown" if source.uncertain == "ignore" else source.uncertain
    note = (
        f"Of the table's {counted(counts.total(), 'label cell')}, {counts[-1]:,} uncertain (-1) are read as "
        f"{read_as} and {counts[None]:,} blank as negative."
    )
    return Labels([known[row] for row in rows], tuple(sorted(names)), True, (note,))


def _named_labels(table: Table, column: str) -> Labels:
    rows = table.parse(
        column,
        lambda cell: tuple(cells.plain(name.strip()) for name in cell.split("|") if name.strip()),
    )
    missing = {names for names in set(rows) if len(names) == 1 and cells.is_missing(names[0])}
    spelling = usual_spellings(name for names in rows if names not in missing for name in names)
    keys = set(map(class_key, spelling))
    for name in spelling:
        parts = [class_key(part.strip()) for part in re.split("[,;]", name)]
        if len(parts) > 1 and set(parts) <= keys:
            row = next(row for row, names in enumerate(rows) if name in names)
            raise table.fault(row, f"'{name}' looks like several labels. Join them with |.")
    sets = {names: frozenset(spelling[name] for name in names) for names in set(rows) - missing}
    multilabel = any(len(labels) > 1 for labels in sets.values())
    # Where nothing else says "no finding" in multi-label data, a blank does.
    blank_is_negative = multilabel and not any(map(is_no_finding, spelling))
    known = {
        names: RowLabels(labels) if labels or blank_is_negative else None for names, labels in sets.items()
    }
    notes = []
    if blank_is_negative and () in sets:
        notes.append(f"Read as no finding: {counted(rows.count(()), 'blank label')}.")
    return Labels(
        [known.get(names) for names in rows], tuple(sorted(set(spelling.values()))), multilabel, tuple(notes)
    )
