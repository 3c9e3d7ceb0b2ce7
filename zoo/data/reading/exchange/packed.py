"""The manifest that is written beside images which were packed together with their labels."""

import csv
from collections.abc import Mapping, Sequence

from zoo.data.reading.files.unpacking import Unpacker

MANIFEST = "manifest.csv"


def write_manifest(unpacker: Unpacker, rows: Sequence[Mapping[str, str]]) -> None:
    with unpacker.place(MANIFEST, 0).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
