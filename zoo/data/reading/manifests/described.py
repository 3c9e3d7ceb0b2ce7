"""What a layout needs in order to be a short description: find its tables, and say which column is what."""

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.samples import Dataset, Source
from zoo.data.reading.files.kinds import table_format, table_stem
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import entries
from zoo.data.reading.manifests.columns import find_columns
from zoo.data.reading.manifests.manifest import describe_rows
from zoo.data.reading.tables import Table
from zoo.data.reading.tables.text import first_line
from zoo.data.reading.words import name_key


def find_table(folder: Path, pattern: str, *, starting: Iterable[str] = ()) -> Path | None:
    """The table whose name fits the pattern, in any letter case, format and packing: `train`, `*-split`.

    `starting` are words that the first line of a text table must hold. Of several, the last by name is given.
    """
    fitting = [
        Path(entry.path)
        for entry in (entries(folder) if folder.is_dir() else ())
        if table_format(entry.name)
        and fnmatch.fnmatchcase(table_stem(entry.name).lower(), pattern.lower())
        and entry.is_file()
    ]
    words = list(map(name_key, starting))
    fitting = [path for path in fitting if all(word in name_key(first_line(path)) for word in words)]
    # A table that was unpacked beside its packed self may have been edited since.
    return max(fitting, key=lambda path: (table_stem(path.name), path.suffix == ".csv"), default=None)


def read_rows(
    table: Table, root: Path, source: Source, findings: Sequence[str], /, **columns: str | Sequence[str]
) -> Dataset:
    """Read a table as a manifest. Each keyword is a manifest's column, and gives the table's name or cells.

    `findings` are the columns of ones and zeros, in place of `label`. The user's options override both.
    """
    columns |= {own: own for own in source.where if table.has(own) and name_key(own) not in columns}
    columns |= source.columns
    findings = source.label_columns or (() if source.columns.get("label") else findings)
    picked = {
        ours: table.column(given) if isinstance(given, str) else given
        for ours, given in (columns | {name: name for name in findings}).items()
        if given and not (ours == "label" and findings)
    }
    plain = replace(source, columns={}, label_columns=tuple(findings), label_from=None)
    table = table.having(picked)
    return describe_rows(table, find_columns(table, plain, "path"), FileIndex(root), plain, root.name).dataset
