"""Which reader a source needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from zoo.contract.errors import InputError, listing, suggestion
from zoo.contract.samples import LayoutSpec, Source
from zoo.data.reading.walk import TABLE_SUFFIXES, entries, is_mask_folder

FOLDERS = "folders"
"""The name that forces plain class folders."""
_DEEPEST_WRAPPING = 4
_MOST_WRAPPED_FOLDERS = 6
"""A folder with more sub-folders than this is data, not wrapping."""


def find_layout(source: Source, layouts: Sequence[LayoutSpec]) -> tuple[LayoutSpec, Path] | None:
    """The plugin layout of a folder, and its root below any wrapper folders."""
    if source.layout == FOLDERS:
        return None
    known = {layout.name: layout for layout in layouts}
    if source.layout and source.layout not in known:
        raise InputError(f"There is no layout '{source.layout}'. {suggestion(source.layout, [FOLDERS, *known])}")
    candidates = [known[source.layout]] if source.layout else layouts
    for level in _levels(source.path):
        found = [(layout, root) for root in level for layout in candidates if layout.detect(root)]
        if len(found) > 1:
            raise InputError(
                f"{source.path} could be read in several ways. Give one folder as DATA, or choose with "
                f"--layout:{listing([f'{root} as {layout.name}' for layout, root in found])}"
            )
        if found:
            return found[0]
    for layout in candidates:
        if source.layout or (source.labels and source.labels.is_dir() and layout.detect(source.labels)):
            return layout, source.path
    return None


def manifest_in(folder: Path) -> Path | None:
    """A table named `manifest` speaks for its folder."""
    names = [f"manifest{suffix}" for suffix in TABLE_SUFFIXES if suffix != ".txt"]
    return next((Path(entry.path) for entry in entries(folder) if entry.name.lower() in names), None)


def _levels(root: Path) -> Iterator[list[Path]]:
    level = [root]
    for _ in range(_DEEPEST_WRAPPING):
        yield level
        below = (
            [Path(entry.path) for entry in entries(folder) if entry.is_dir() and not is_mask_folder(entry.name)]
            for folder in level
        )
        level = [folder for folders in below if len(folders) <= _MOST_WRAPPED_FOLDERS for folder in folders]
