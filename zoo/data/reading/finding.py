"""From what the user gave as DATA to a sample for each file: the choice among the readers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import LayoutSpec, Source
from zoo.data.reading.advice import command
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.discovery import figures_beside, find_layout
from zoo.data.reading.exchange import coco, npz, parquet
from zoo.data.reading.files.kinds import is_archive, table_format
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.unpacking import unpacked_archive
from zoo.data.reading.folders.paths import labelled_by_pattern, with_split_from_paths, with_views_from_paths
from zoo.data.reading.folders.tree import MOST_FIGURES, is_beside_data
from zoo.data.reading.labelling import label_folder
from zoo.data.reading.manifests.described import find_table
from zoo.data.reading.manifests.join import find_joined
from zoo.data.reading.manifests.manifest import find_manifest, is_manifest
from zoo.data.reading.raw_dataset import RawDataset


def find_samples(source: Source, layouts: Sequence[LayoutSpec], headers: Headers) -> RawDataset:
    if source.key and not (source.labels and source.labels.is_file()):
        raise InputError("--key says how a table meets the files, so it needs --labels TABLE.")
    if source.path.is_file() and is_archive(source.path.name):
        source = replace(source, path=unpacked_archive(source.path))
    path, labels = source.path, source.labels
    if not path.is_dir():
        found = _from_file(source, layouts)
    elif labels and not labels.is_dir():
        if source.layout:
            raise InputError("With --layout, --labels is the folder that holds the data set's own tables.")
        if source.key:
            return _with_what_paths_say(find_joined(path, labels, source, headers), source)
        found = _from_table(labels, path, source)
    elif not source.layout and (manifest := _manifest_in(path)):
        found = find_manifest(manifest, path, source)
    elif recognised := find_layout(source, layouts):
        layout, root = recognised
        figures = figures_beside(source, layout, root)
        dataset = layout.read(root, source)
        dataset = headers.read(replace(dataset, layout=layout.name, set_aside=(*dataset.set_aside, *figures)))
        return RawDataset(dataset, named={sample.id for sample in dataset.samples})
    elif labels:
        raise InputError(
            f"{path} is no known data set, so --labels must be a table, not the folder {labels}."
        )
    else:
        found = _from_folder(source)
    return _with_what_paths_say(replace(found, dataset=headers.read(found.dataset)), source)


def _with_what_paths_say(found: RawDataset, source: Source) -> RawDataset:
    if source.label_from and not found.dataset.classes:
        found = labelled_by_pattern(found, source.label_from)
    dataset = found.dataset
    if "split" not in source.columns and dataset.layout != "folders":
        dataset = with_split_from_paths(dataset)
    return replace(found, dataset=dataset if "view" in source.columns else with_views_from_paths(dataset))


def _manifest_in(folder: Path) -> Path | None:
    """A table named `manifest` speaks for its folder. A text file of that name only lists a download."""
    table = find_table(folder, "manifest")
    return table if table and table.suffix.lower() != ".txt" else None


def _from_table(path: Path, root: Path, source: Source) -> RawDataset:
    if path.suffix.lower() == ".json" and coco.is_coco(path):
        return coco.read([path], FileIndex(root), source)
    return find_manifest(path, root, source)


def _from_folder(source: Source) -> RawDataset:
    """A folder with next to no images may hold them packed."""
    files = FileIndex(source.path)
    found = files.listing
    if len(found.images) <= MOST_FIGURES and not source.layout:
        parquets = [path for id, path in found.others.items() if table_format(id) == "parquet"]
        if parquets := list(filter(parquet.holds_images, parquets)):
            return _from_unpacked(parquet.unpack(parquets, source.path.name, source), "parquet", source)
        packed = [path for id, path in found.others.items() if id.lower().endswith(".npz")]
        if len(packed) == 1 and not found.images:
            return _from_unpacked(npz.unpack(packed[0]), "npz", source)
        if packed and not found.images:
            ways = [command(source, path=path) for path in packed]
            raise InputError(f"{source.path} holds several .npz files. Give one:{listing(ways)}")
        if len(found.archives) == 1 and not found.images and not found.others:
            (archive,) = found.archives.values()
            raise InputError(
                f"{archive} is still packed. Give it as DATA:\n  {command(source, path=archive)}"
            )
    return label_folder(files, source)


def _from_unpacked(manifest: Path, layout: str, source: Source) -> RawDataset:
    found = find_manifest(manifest, manifest.parent, source)
    return replace(found, dataset=replace(found.dataset, layout=layout))


def _from_file(source: Source, layouts: Sequence[LayoutSpec]) -> RawDataset:
    path = source.path
    kind = table_format(path.name) or path.suffix.lower()
    if not (table_format(path.name) or kind in (".json", ".npz")):
        raise InputError(
            f"{path} is neither a folder, a zip or tar archive, nor a manifest. "
            "Save a manifest as CSV, TSV or xlsx."
        )
    if source.labels or source.layout:
        raise InputError("With --labels or --layout, DATA is the folder of images, not a manifest.")
    if kind == ".npz":
        return _from_unpacked(npz.unpack(path), "npz", source)
    if kind == "parquet" and parquet.holds_images(path):
        return _from_unpacked(parquet.unpack([path], path.stem, source), "parquet", source)
    # A table in a folder such as `annotations` describes the images beside that folder.
    is_apart = is_beside_data(path.parent.name) and not FileIndex(path.parent).listing.images
    root = path.parent.parent if is_apart else path.parent
    if kind == ".json":
        return _from_table(path, root, source)
    known = next((layout for layout in layouts if layout.detect(root)), None)
    if known and not is_manifest(path, source):
        raise InputError(
            f"{path} is one table of a download of {known.name}. To read that, run\n"
            f"  {command(source, path=root)}\nand to read this table alone\n"
            f"  {command(source, path=root, labels=path)}"
        )
    try:
        return find_manifest(path, path.parent, source)
    except InputError:
        if not is_apart:
            raise
    return find_manifest(path, root, replace(source, path=root, labels=path))
