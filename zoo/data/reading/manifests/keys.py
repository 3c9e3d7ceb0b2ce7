"""Which column of a table names the files on disk, or the folders that hold them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from zoo.contract.samples import Source
from zoo.data.reading.files.kinds import has_image_extension, stem_of
from zoo.data.reading.files.walk import Listing, ancestry, folder_of, name_of
from zoo.data.reading.manifests.columns import named_like
from zoo.data.reading.tables import Table, cells
from zoo.data.reading.tables.opening import header_as_row
from zoo.data.reading.words import fold, name_key

_ID_HEADER = re.compile(
    r".*(id|name|image|img|file|path|case|scan|no|number|patient|subject|study|series|mrn)"
)
_MOST_ROWS_FOR_ONE_NAME = 20


@dataclass(frozen=True)
class NamesOnDisk:
    listing: Listing

    @cached_property
    def files(self) -> set[str]:
        return set(map(comparable, self.listing.images))

    @cached_property
    def folders(self) -> set[str]:
        holding = {above for folder in set(map(folder_of, self.listing.images)) for above in ancestry(folder)}
        return set(map(comparable, holding))

    def restored(self, column: Sequence[str]) -> list[str]:
        """The column with its numeric ids as the files or folders spell them."""
        names = set(column)
        numbers = {cell for cell in names if cells.ungrouped(cell).isdecimal()}
        for on_disk in (self.files, self.folders):
            meant = {id: name for id, name in cells.as_on_disk(numbers, on_disk).items() if name not in names}
            if meant:
                return [meant.get(cell, cell) for cell in column]
        return list(column)

    def find_key(self, table: Table, source: Source) -> tuple[Table, str] | None:
        """The column that names most, a file before a folder. The header may turn out to be the first row."""
        named = named_like("path", table, source)
        fits = {own: fit for own in named if (fit := self._fit(table, own))}
        if not fits and "path" not in source.columns:
            unique = [own for own in table.header if own and table.header.count(own) == 1]
            fits = {own: fit for own in unique if (fit := self._fit(table, own))}
        if not fits:
            return None
        key = max(fits, key=fits.__getitem__)
        if key in named or comparable(key) not in self.files:
            return table, key
        whole = header_as_row(table)
        return whole, whole.header[table.index(key)]

    def _fit(self, table: Table, own: str) -> tuple[bool, int] | None:
        written = set(table.column(own)) - {""}
        if len(written) * _MOST_ROWS_FOR_ONE_NAME < len(table.rows) or not written:
            return None
        says_id = (
            bool(_ID_HEADER.fullmatch(name_key(own)))
            or len(table.header) == 1
            or comparable(own) in self.files
        )
        names = set(map(comparable, written))
        # Any column of small numbers, such as ages, would meet files named 1.png, 2.png and so on.
        if not (
            says_id
            or any(map(has_image_extension, written))
            or not all(cells.ungrouped(name).isdecimal() for name in names)
        ):
            return None
        for on_disk in (self.files, self.folders) if says_id else (self.files,):
            met = len(names & on_disk)
            if says_id and met < len(names) and all(cells.ungrouped(name).isdecimal() for name in names):
                met += len(cells.as_on_disk(names - on_disk, on_disk - names))
            if met and met >= min(len(names), len(on_disk)) / 2:
                return on_disk is self.files, met
        return None


def comparable(path: str) -> str:
    """The last name of a path, whatever its letter case and extension."""
    return fold(stem_of(name_of(path.replace("\\", "/").rstrip("/"))))
