"""From a user's folders and tables to a `Dataset`, without decoding a pixel."""

from zoo.data.reading.discovery import shared_origin
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.folders.classes import read_class_folders
from zoo.data.reading.laterals import lateral_views, pair_laterals
from zoo.data.reading.manifests.described import find_table, read_rows
from zoo.data.reading.manifests.labels import read_findings
from zoo.data.reading.scans import stack_slices
from zoo.data.reading.sources import read_data
from zoo.data.reading.subset import limit
from zoo.data.reading.tables import Table, read_names, read_table
from zoo.data.reading.unlabelled import read_unlabelled
from zoo.data.reading.usable import check_usable

__all__ = [
    "FileIndex",
    "Table",
    "check_usable",
    "find_table",
    "lateral_views",
    "limit",
    "pair_laterals",
    "read_class_folders",
    "read_data",
    "read_findings",
    "read_names",
    "read_rows",
    "read_table",
    "read_unlabelled",
    "shared_origin",
    "stack_slices",
]
