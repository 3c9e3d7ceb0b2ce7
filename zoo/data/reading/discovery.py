"""Which known data set a folder holds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from zoo.contract.errors import InputError, listing, suggestion
from zoo.contract.samples import Dataset, LayoutSpec, SetAside, Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.kinds import is_mask_folder
from zoo.data.reading.files.walk import entries, list_files
from zoo.data.reading.folders.tree import FIGURE, MOST_FIGURES, holds_figures
from zoo.data.reading.labelling import OWN_LAYOUTS
from zoo.data.reading.words import names_a_finding

_DEEPEST_WRAPPING = 4
_MOST_FOLDERS_IN_A_LEVEL = 20
"""More than this is data, not wrapping."""


def find_layout(source: Source, layouts: Sequence[LayoutSpec]) -> tuple[LayoutSpec, Path] | None:
    """The plugin layout of a folder, and its root below any wrapper folders."""
    if source.layout in OWN_LAYOUTS or (source.label_from and not source.layout):
        return None
    known = {layout.name: layout for layout in layouts}
    if source.layout and source.layout not in known:
        raise InputError(
            f"There is no layout '{source.layout}'. {suggestion(source.layout, [*OWN_LAYOUTS, *known])}"
        )
    candidates = [known[source.layout]] if source.layout else layouts
    for level in _levels(source.path):
        found = [(layout, root) for root in level for layout in candidates if layout.detect(root)]
        if len(found) > 1:
            ways = [command(source, path=root, layout=layout.name) for layout, root in found]
            raise InputError(f"{source.path} could be read in several ways. Choose one:{listing(ways)}")
        if found:
            return found[0]
    for layout in candidates:
        if source.layout or (source.labels and source.labels.is_dir() and layout.detect(source.labels)):
            return layout, source.path
    return None


def figures_beside(source: Source, layout: LayoutSpec, root: Path) -> list[SetAside]:
    """Wrapper folders hold no other data: a data set is not picked out from among others in silence."""
    figures, others = [], []
    for inner in (root, *root.parents)[: len(root.relative_to(source.path).parts)]:
        for folder in _subfolders(inner.parent):
            images = list_files(folder).images if folder != inner else {}
            is_few = len(images) <= MOST_FIGURES and not (images and names_a_finding(folder.name))
            if is_few or holds_figures(folder.name, len(images)):
                figures += [SetAside(f"{folder.name}/{id}", FIGURE) for id in images]
            else:
                others.append(folder)
    if others:
        raise InputError(
            f"{source.path} holds {layout.name}, and images elsewhere:{listing(others)}\n"
            f"To read {layout.name} alone, run\n  {command(source, path=root)}\n"
            "If those images belong to it, give their folder as DATA and that of its tables with --labels."
        )
    return figures


def shared_origin(ours: Dataset, theirs: Dataset, layouts: Sequence[LayoutSpec]) -> str | None:
    """A public warning if one of two known data sets took images from the other, or both from a third."""
    draws_on = {layout.name: layout.draws_on for layout in layouts}

    def origins(name: str) -> set[str]:
        found, waiting = set(), [name]
        while waiting:
            found.add(each := waiting.pop())
            waiting += set(draws_on.get(each, ())) - found
        return found

    for one in ours.layout.split(" + "):
        for other in theirs.layout.split(" + "):
            if one == other or not (shared := origins(one) & origins(other)):
                continue
            if one in shared or other in shared:
                how = (
                    f"{other} took images from {one}" if one in shared else f"{one} took images from {other}"
                )
            else:
                how = f"{one} and {other} both took images from {', '.join(sorted(shared))}"
            return f"The external data is not independent: {how}, so patients and hospitals may be in both."
    return None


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
