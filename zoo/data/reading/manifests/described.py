"""What a layout needs in order to be a short description: find its tables, and say which column is what."""

import fnmatch
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from zoo.contract.samples import Dataset, Source
from zoo.data.reading.files.kinds import table_format, table_stem
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import entries
from zoo.data.reading.manifests.columns import find_columns
from zoo.data.reading.manifests.manifest import describe_rows
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.tables.text import start_of
from zoo.data.reading.words import name_key

_CELLS_THAT_TELL, _MOST_SPELLINGS = 1000, 12


def find_table(folder: Path, pattern: str, *, starting: Iterable[str] = ()) -> Path | None:
    """The table whose name fits the pattern, in any letter case, format and packing: `train`, `*-split`.

    `starting` are words that the start of a text table must hold. Of several, the last by name is given.
    """
    fitting = [
        Path(entry.path)
        for entry in (entries(folder) if folder.is_dir() else ())
        if table_format(entry.name)
        and fnmatch.fnmatchcase(table_stem(entry.name).lower(), pattern.lower())
        and entry.is_file()
    ]
    words = list(map(name_key, starting))
    fitting = [path for path in fitting if all(word in name_key(start_of(path)) for word in words)]
    # A table that was unpacked beside its packed self may have been edited since.
    return max(fitting, key=lambda path: (table_stem(path.name), path.suffix == ".csv"), default=None)


def read_rows(
    table: Table,
    root: Path,
    source: Source,
    findings: Sequence[str] | None,
    /,
    **columns: str | Sequence[str],
) -> Dataset:
    """Read a table as a manifest. Each keyword is a manifest's column, and gives the table's name or cells.

    `findings` are columns of ones and zeros in place of `label`, and `None` takes every such column.
    The user's options override both.
    """
    columns |= {own: own for own in source.where if table.has(own) and name_key(own) not in columns}
    columns |= source.columns
    if findings is None:
        used = {name_key(given) for given in columns.values() if isinstance(given, str)}
        findings = [
            own for own in table.header if name_key(own) not in {"", *used} and _marks_a_finding(table, own)
        ]
    findings = source.label_columns or (() if source.columns.get("label") else findings)
    picked = {
        ours: given
        for ours, given in (columns | {name: name for name in findings}).items()
        if given != "" and not (ours == "label" and findings)
    }
    plain = replace(source, columns={}, label_columns=tuple(findings), label_from=None)
    table = table.having(picked)
    return describe_rows(table, find_columns(table, plain, "path"), FileIndex(root), plain, root.name).dataset


def _marks_a_finding(table: Table, column: str) -> bool:
    """One mistyped cell does not hide a finding: it is refused when the column is read."""
    filled = filter(None, map(itemgetter(table.index(column)), table.rows))
    values = set(itertools.islice(filled, _CELLS_THAT_TELL))
    return 0 < len(values) <= _MOST_SPELLINGS and 2 * sum(
        cells.are_ticks([value]) for value in values
    ) >= len(values)
