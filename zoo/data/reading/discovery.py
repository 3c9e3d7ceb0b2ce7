"""Which reader a source needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from zoo.contract.errors import InputError, listing, suggestion
from zoo.contract.samples import LayoutSpec, Source
from zoo.data.reading.files.walk import TABLE_SUFFIXES, entries, is_mask_folder, list_files

FOLDERS = "folders"
"""The name that forces plain class folders."""
_DEEPEST_WRAPPING = 4
_MOST_FOLDERS_IN_A_LEVEL = 20
"""More than this is data, not wrapping."""


def find_layout(source: Source, layouts: Sequence[LayoutSpec]) -> tuple[LayoutSpec, Path] | None:
    """The plugin layout of a folder, and its root below any wrapper folders."""
    if source.layout == FOLDERS:
        return None
    known = {layout.name: layout for layout in layouts}
    if source.layout and source.layout not in known:
        raise InputError(
            f"There is no layout '{source.layout}'. {suggestion(source.layout, [FOLDERS, *known])}"
        )
    candidates = [known[source.layout]] if source.layout else layouts
    for level in _levels(source.path):
        found = [(layout, root) for root in level for layout in candidates if layout.detect(root)]
        if len(found) > 1:
            raise InputError(
                f"{source.path} could be read in several ways. Give one folder as DATA, or choose with "
                f"--layout:{listing([f'{root} as {layout.name}' for layout, root in found])}"
            )
        if found:
            _refuse_other_images(source.path, *found[0])
            return found[0]
    for layout in candidates:
        if source.layout or (source.labels and source.labels.is_dir() and layout.detect(source.labels)):
            return layout, source.path
    return None


def manifest_in(folder: Path) -> Path | None:
    """A table named `manifest` speaks for its folder."""
    names = [f"manifest{suffix}" for suffix in TABLE_SUFFIXES if suffix != ".txt"]
    return next((Path(entry.path) for entry in entries(folder) if entry.name.lower() in names), None)


def _refuse_other_images(given: Path, layout: LayoutSpec, root: Path) -> None:
    """Wrapper folders hold nothing else: a data set is not picked out from among others in silence."""
    inner = root
    while inner != given:
        beside = [folder for folder in _subfolders(inner.parent) if folder != inner]
        if others := [folder for folder in beside if list_files(folder).images]:
            raise InputError(
                f"{given} holds {layout.name} in {root}, and images elsewhere:{listing(others)}\n"
                "Give one folder as DATA, and a folder of only tables with --labels."
            )
        inner = inner.parent


def _subfolders(folder: Path) -> list[Path]:
    return [
        Path(entry.path) for entry in entries(folder) if entry.is_dir() and not is_mask_folder(entry.name)
    ]


def _levels(root: Path) -> Iterator[list[Path]]:
    level = [root]
    for _ in range(_DEEPEST_WRAPPING):
        yield level
        level = [subfolder for folder in level for subfolder in _subfolders(folder)]
        if len(level) > _MOST_FOLDERS_IN_A_LEVEL:
            return
