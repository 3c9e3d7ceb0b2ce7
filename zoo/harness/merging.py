"""Several run folders as one run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoo.contract.errors import InputError
from zoo.harness.folder import RunFolder, StoredRow
from zoo.harness.records import Row, Run


def merged_run(folders: Sequence[RunFolder]) -> Run:
    """All the folders' rows, with the first folder's options. A name that is taken gets its run's number."""
    first = folders[0]
    rows: dict[str, Row] = {}
    seen: list[StoredRow] = []
    for number, folder in enumerate(folders, 1):
        if folder.info.identity != first.info.identity or not np.array_equal(folder.roles, first.roles):
            raise InputError(
                f"{folder.path} and {first.path} differ in their data or splits, so their scores cannot be "
                "compared. Run both on the same data, with the same --folds, --split-seed and --limit."
            )
        same_externals = folder.info.externals == first.info.externals
        for stored in folder.stored_rows():
            twin = any(stored.trials == other.trials and stored.name == other.name for other in seen)
            if twin or (stored.control and stored.name in rows):
                continue
            seen.append(stored)
            row = folder.row(stored)
            if not same_externals:
                row = replace(row, trials=tuple(replace(trial, external={}) for trial in row.trials))
            name = row.name if row.name not in rows else f"{row.name} (run {number})"
            rows[name] = replace(row, name=name)
    return replace(first.load(), rows=tuple(rows.values()))
