"""Rows of text under column names, and the edits that make one table of several."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import add, itemgetter
from pathlib import Path
from typing import Self

from zoo.contract.errors import InputError, counted, suggestion
from zoo.data.reading.tables.cells import plain
from zoo.data.reading.words import name_key


@dataclass(frozen=True)
class Table:
    path: Path
    header: tuple[str, ...]
    rows: Sequence[Sequence[str]]
    """Each is as long as the header."""
    lines: Sequence[int]
    """Each row's number in its file, for messages."""
    notes: tuple[str, ...] = ()
    """Public sentences on what was left out or assumed."""
    origins: Sequence[Path] = ()
    """Each row's file, where several were stacked."""

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.header)

    def index(self, name: str) -> int:
        """Where a column is, whatever its letter case, spaces and punctuation."""
        alike = [at for at, own in enumerate(self.header) if name_key(own) == name_key(name)]
        found = [at for at in alike if self.header[at] == name] or alike
        if not found:
            raise InputError(f"{self.path} has no column '{name}'. {suggestion(name, self.header)}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'. Rename all but one.")
        return found[0]

    def column(self, name: str) -> list[str]:
        return list(map(itemgetter(self.index(name)), self.rows))

    def select(self, *names: str) -> Iterator[tuple[str, ...]]:
        """These columns' cells, row by row."""
        places = list(map(self.index, names))
        if len(places) > 1:
            return map(itemgetter(*places), self.rows)
        return (tuple(row[at] for at in places) for row in self.rows)

    def lookup(self, key: str, value: str) -> dict[str, str]:
        return dict(zip(self.column(key), self.column(value), strict=True))

    def parse[Value](self, name: str, parse: Callable[[str], Value]) -> list[Value]:
        """Parse each different cell of a column once. A ValueError becomes a message that names the row."""
        column = self.column(name)
        parsed = {}
        for cell in dict.fromkeys(column):
            try:
                parsed[cell] = parse(cell)
            except ValueError as error:
                raise self.fault(column.index(cell), f"in column '{name}', {error}") from None
        return list(map(parsed.__getitem__, column))

    def origin(self, row: int) -> Path:
        return self.origins[row] if self.origins else self.path

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.origin(row)}, row {self.lines[row]}: {problem}")

    def having(self, columns: Mapping[str, str | Sequence[str]]) -> Self:
        """The same rows with only these columns. Each is given by its present name, or by its cells."""
        kept = {name: given for name, given in columns.items() if isinstance(given, str)}
        new = {name: given for name, given in columns.items() if name not in kept}
        rows = self.select(*kept.values())
        rows = map(add, rows, zip(*new.values(), strict=True), strict=True) if new else rows
        return replace(self, header=(*kept, *new), rows=list(rows))

    def adding(self, **columns: str | Iterable[str]) -> Self:
        """With these columns, in place of any of the same names. One text fills a whole column."""
        replaced = set(map(name_key, columns))
        kept = [at for at, name in enumerate(self.header) if name_key(name) not in replaced]
        old = [[row[at] for row in self.rows] for at in kept]
        new = [[given] * len(self.rows) if isinstance(given, str) else given for given in columns.values()]
        header = (*(self.header[at] for at in kept), *columns)
        return replace(self, header=header, rows=list(zip(*old, *new, strict=True)))

    def keeping(self, wanted: Sequence[object]) -> Self:
        """Only the rows for which `wanted` is true."""
        return replace(
            self,
            rows=list(itertools.compress(self.rows, wanted)),
            lines=list(itertools.compress(self.lines, wanted)),
            origins=list(itertools.compress(self.origins, wanted)),
        )

    def joining(self, other: Self, on: str) -> Self:
        """Each row once for each partner in `other`, whose columns win. Rows with none are left out."""
        own = [name for name in self.header if name and not other.has(name)]
        partners = defaultdict(list)
        for key, row in zip(other.parse(on, plain), other.rows, strict=True):
            partners[key].append(row)
        keys = self.parse(on, plain)
        starts = self.select(*own)
        places = [at for at, key in enumerate(keys) for _ in partners.get(key, ())]
        rows = [
            (*start, *row) for start, key in zip(starts, keys, strict=True) for row in partners.get(key, ())
        ]
        notes = [*self.notes, *other.notes]
        lost = sum(key not in partners for key in keys) + sum(
            len(partners[key]) for key in partners.keys() - keys
        )
        if lost:
            notes.append(
                f"Left out, because another of the data's tables lacks them: {counted(lost, 'row')}."
            )
        origins = [self.origins[at] for at in places] if self.origins else ()
        return type(self)(
            self.path, (*own, *other.header), rows, [self.lines[at] for at in places], tuple(notes), origins
        )

    @classmethod
    def stacked(cls, tables: Sequence[Self]) -> Self:
        """One below the other. A column that a table lacks is blank in its rows."""
        if len(tables) == 1:
            return tables[0]
        names = {name_key(name): name for table in reversed(tables) for name in table.header if name}
        rows: list[Sequence[str]] = []
        for table in tables:
            blank = [""] * len(table.rows)
            columns = (table.column(name) if table.has(name) else blank for name in names.values())
            rows += zip(*columns, strict=True)
        return cls(
            tables[0].path,
            tuple(names.values()),
            rows,
            [line for table in tables for line in table.lines],
            tuple(dict.fromkeys(note for table in tables for note in table.notes)),
            [table.origin(row) for table in tables for row in range(len(table.rows))],
        )
