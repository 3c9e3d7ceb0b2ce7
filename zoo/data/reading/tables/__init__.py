"""Table files as people save them. Every cell stays text, so that the id `0012` is not 12."""

from zoo.data.reading.tables.table import Table, read_names, read_table

__all__ = ["Table", "read_names", "read_table"]
