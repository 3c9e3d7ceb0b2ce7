"""Table files as people save them. Every cell stays text, so that the id `0012` is not 12."""

from zoo.data.reading.tables.opening import read_names, read_table
from zoo.data.reading.tables.table import Table

__all__ = ["Table", "read_names", "read_table"]
