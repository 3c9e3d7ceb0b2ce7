"""What a command is refused for before anything is trained."""

from collections.abc import Sequence

from zoo.contract.errors import InputError
from zoo.contract.samples import Dataset
from zoo.data.cache import FILE_PROPERTIES, CachedPixels
from zoo.data.cohort import check_splittable
from zoo.data.pixels.windows import parse_window
from zoo.harness.data import RunData, matching_classes, split_options
from zoo.harness.earlier_run import why_it_would_shrink
from zoo.harness.folder import RunFolder
from zoo.harness.records import Row
from zoo.harness.samples import check_columns
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.scoring.options import check_against, check_options


def check_plan(
    suite: Suite,
    data: RunData,
    rows: Sequence[Row],
    registry: Registry,
    earlier: RunFolder | None,
    must_split: bool,
) -> None:
    """All that shows without a pixel, so that `--dry-run` refuses it too."""
    parse_window(suite.window)
    for dataset in (data.dataset, *data.externals):
        columns = column_names(dataset)
        for row in (row for row in rows if row.status == "ok"):
            check_columns(registry.find(row.method).spec, columns, f"'{dataset.name}'")
        if dataset is data.dataset:
            check_options(dataset.classes, columns, **vars(suite.board_options))
        else:
            matching_classes(data.dataset.classes, dataset, suite.rename)
    stored = earlier.stored_rows() if earlier else []
    check_against(suite.against, [(row.name, row.method) for row in (*stored, *rows)])
    if earlier and must_split and not suite.hold_out:
        check_grows(earlier, suite.folds, rows)
    if must_split:
        check_splittable(data.dataset, split_options(suite))


def column_names(dataset: Dataset) -> set[str]:
    return {*FILE_PROPERTIES, *(name for sample in dataset.samples for name in sample.columns)}


def check_grows(folder: RunFolder, folds: int, rows: Sequence[Row]) -> None:
    if loss := why_it_would_shrink(folder, folds, rows):
        raise InputError(f"{loss}, or choose another --out.")
    asked = {row.name: row for row in rows}
    for old in folder.stored_rows():
        if (new := asked.get(old.name)) and (old.submitted or old.pretrained > new.pretrained):
            kind = "submitted predictions" if old.submitted else "a received model"
            raise InputError(
                f"{folder.path} has {kind} called '{old.name}'. Give the method another `name` in a suite, "
                "or choose another --out."
            )


def check_window(rows: Sequence[Row], pixels: CachedPixels, window: str, registry: Registry) -> None:
    """A received model must see CT as it did in training."""
    for spec in (registry.find(row.method).spec for row in rows if row.status == "ok"):
        own = spec.received and spec.received.window
        if own and pixels.column("windowed").any() and parse_window(own) != parse_window(window):
            raise InputError(f"{spec.name} was trained on CT in the window '{own}'. Give --window {own}.")
