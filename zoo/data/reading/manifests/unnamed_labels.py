"""Labels in a table whose column names do not say where they are."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from zoo.contract.errors import listing
from zoo.contract.samples import Source
from zoo.data.reading.advice import command
from zoo.data.reading.manifests.columns import Columns, UnclearTable
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.tables.opening import has_header
from zoo.data.reading.words import is_no_finding, names_a_finding

_MOST_LABEL_VALUES = 50


def with_evident_labels(table: Table, columns: Columns, source: Source) -> Columns:
    """The labels need no name where nothing else could be meant."""
    if columns.has_labels or "label" in source.columns or source.label_from:
        return columns
    filled = [own for own in columns.spare if any(table.column(own))]
    varied = [own for own in filled if len(set(table.column(own))) > 1]
    ticks = tuple(own for own in filled if cells.are_ticks(table.column(own)))
    are_all = len(ticks) == len(filled) or 2 * sum(map(names_a_finding, ticks)) > len(ticks)
    if len(ticks) > 1 and are_all:
        findings = tuple(own for own in ticks if 1 in table.parse(own, cells.tick))
        columns = replace(columns, findings=findings)
        used, note = ticks, "The table's columns of ones and zeros are read as its labels."
    elif len(varied) == 1 and not has_header(table):
        columns = replace(columns, label=varied[0])
        used, note = (varied[0],), f"The table has no header, and its {varied[0]} is read as the label."
    else:
        return columns
    others = {ours: own for ours, own in columns.others.items() if own not in used}
    return replace(columns, others=others, notes=(*columns.notes, note))


def label_options(table: Table, columns: Columns, source: Source) -> Iterator[dict[str, Any]]:
    """The options that would give labels to a table whose names do not tell, the likeliest first."""
    if "label" in source.columns or source.label_from:
        return
    values = {own: set(table.column(own)) - {""} for own in columns.spare}
    ticks = [own for own in values if cells.are_ticks(values[own]) and 1 in table.parse(own, cells.tick)]
    ticks = [own for own in ticks if not is_no_finding(own) and "," not in own]
    findings = [
        own
        for own in values
        if sum(map(names_a_finding, values[own])) > len(values[own]) / 3 and len(values[own]) > 1
    ]
    few = [own for own in values if 1 < len(values[own]) <= min(_MOST_LABEL_VALUES, len(table.rows) / 2 + 1)]
    given = dict(source.columns)
    if not has_header(table):
        # Such lists put the patient before the file, and numbers after it are boxes.
        before = table.header[: table.index(columns.key)]
        ids = [
            own
            for own in before
            if own in values and own not in findings and len(values[own]) > len(table.rows) / 10 + 2
        ]
        given |= {"patient": ids[0]} if ids else {}
    named = [
        own
        for own in (*findings, *few)
        if own not in given.values() and (own not in ticks or not has_header(table))
    ]
    for own in dict.fromkeys(own for own in named if own in findings):
        yield {"columns": given | {"label": own}}
    if ticks and has_header(table):
        diseases = [own for own in ticks if names_a_finding(own)]
        yield {"label_columns": tuple(ticks if len(diseases) > 1 else diseases or ticks)}
    for own in dict.fromkeys(own for own in named if own not in findings):
        yield {"columns": given | {"label": own}}


def refuse_unnamed_labels(table: Table, columns: Columns, source: Source) -> None:
    """A table in which no column could hold the labels passes, as data without any."""
    ways = [] if columns.has_labels else list(label_options(table, columns, source))
    if ways:
        raise UnclearTable(
            f"{table.path} has no column 'label'. Name it with --column label=NAME, or give one for each "
            f"finding with --label-columns:{listing([command(source, **way) for way in ways], 5)}"
        )
