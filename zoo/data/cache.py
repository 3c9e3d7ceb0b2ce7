"""The pixel cache: each file is decoded once, into memory-mapped squares that all methods and runs share.

```
pixels/VERSION/images/   for each size, one shelf of every image and slice decoded so far
               masks/    the same for lesion masks
               sets/     for each set of samples, where on the shelves they are, and their regions
```
"""

import errno
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock

from zoo.contract.errors import InputError, listing
from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress, silent
from zoo.contract.regions import MASK_SIZE, RegionSet
from zoo.contract.samples import Regions, Sample, SetAside
from zoo.data.pixels.boxes import unit_boxes
from zoo.data.pixels.limits import Unreadable
from zoo.data.pixels.reading import count_slices
from zoo.data.pixels.shelf import Shelf
from zoo.data.pixels.squares import image_squares, mask_squares
from zoo.data.pixels.stocking import stamp_files, stock
from zoo.data.pixels.windows import Window, parse_window
from zoo.storage.files import build_once, zoo_home
from zoo.storage.names import digest

AUDIT_SIZE = 128
VERSION = "1"
"""Of decoding, resizing and the files' layout. Raise it with any change to what a file gives."""

_HEADERS_FOR_ESTIMATE = 32
_FACTS = ("width", "height", "container", "mode", "slices")


@dataclass(frozen=True)
class Prepared:
    """The readable samples' pixels and regions. Every array is aligned with `kept`."""

    folder: Path
    """Its name depends on what else the cache holds. To identify the pixels, use `keys` and `VERSION`."""
    unreadable: tuple[SetAside, ...] = ()
    notes: tuple[str, ...] = ()
    """Public sentences on what was not used. Like `unreadable`, they are not stored in the folder."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(Path(folder))

    @cached_property
    def kept(self) -> np.ndarray:
        """The indices of the given samples that were readable."""
        return self._load("kept")

    @cached_property
    def keys(self) -> np.ndarray:
        """uint64 hashes of the full-size grey pixels."""
        return self._load("key")

    @cached_property
    def facts(self) -> Mapping[str, np.ndarray]:
        """What the files say of themselves, as text."""
        return {name: self._load(name).astype(str) for name in _FACTS}

    @cached_property
    def regions(self) -> RegionSet:
        masks = np.load(self.folder / "masks.npy", mmap_mode="r")
        return RegionSet(self._load("annotated"), self._load("boxes"), self._load("mask_rows"), masks)

    def inputs(self, size: int) -> Inputs:
        rows = Shelf(self.folder.parent.parent / "images", size).rows()
        return Inputs(rows, self._load(f"starts-{size}"), self._load("slices"), self.keys)

    def _load(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")


def prepare(
    samples: Sequence[Sample],
    sizes: Iterable[int],
    *,
    window: str = "lung",
    skip_unreadable: bool = False,
    progress: Progress = silent,
    home: Path | None = None,
) -> Prepared:
    """Decode whatever the cache in `home`, by default `ZOO_HOME`, does not yet hold at these sizes."""
    root = (home or zoo_home()).absolute() / "pixels" / VERSION
    shelves = [Shelf(root / "images", size) for size in sorted({AUDIT_SIZE, *map(int, sizes)})]
    try:
        return _prepare(samples, root, shelves, parse_window(window), skip_unreadable, progress)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise
        raise InputError(
            f"The pixel cache in {root} cannot be written: {error.strerror}. Make room there, or set "
            "ZOO_HOME to another folder, and run the command again. What is decoded so far is kept."
        ) from error


def cache_bytes(samples: Sequence[Sample], sizes: Iterable[int]) -> int:
    """The room that these samples take in the cache, from their headers at most."""
    # One file may hold a whole scan. A few headers, evenly spread, stand for the rest.
    single = [sample.files[0] for sample in samples if len(sample.files) == 1]
    looked_at = single[:: len(single) // _HEADERS_FOR_ESTIMATE + 1]
    slices = len(single) * sum(map(count_slices, looked_at)) // max(1, len(looked_at))
    slices += sum(len(sample.files) for sample in samples) - len(single)
    masks = sum(bool(sample.regions and sample.regions.mask) for sample in samples)
    return slices * sum(size**2 for size in {AUDIT_SIZE, *sizes}) + 2 * masks * MASK_SIZE**2


def _prepare(
    samples: Sequence[Sample],
    root: Path,
    shelves: Sequence[Shelf],
    window: Window,
    skip_unreadable: bool,
    progress: Progress,
) -> Prepared:
    files = [sample.files for sample in samples]
    stamps = stamp_files(files, str(window))
    mask_shelf = Shelf(root / "masks", MASK_SIZE)
    (root / "sets").mkdir(parents=True, exist_ok=True)
    # A second run on the same files waits here and then finds them decoded. Runs on other files go on.
    with FileLock(root / "sets" / f"{digest(stamps)}.lock"):
        faults = stock(shelves, files, stamps, partial(image_squares, window=window), "Decoding", progress)
        images = shelves[0].find(stamps)
        regions = [
            one.regions if slices == 1 else None
            for one, slices in zip(samples, images["slices"], strict=True)
        ]
        mask_stamps = np.zeros(len(samples), np.uint64)
        mask_files = {index: [one.mask] for index, one in enumerate(regions) if one and one.mask}
        mask_stamps[list(mask_files)] = wanted = stamp_files(list(mask_files.values()), "mask")
        faults |= stock(
            [mask_shelf],
            list(mask_files.values()),
            wanted,
            lambda one, _: mask_squares(one[0]),
            "Reading masks",
            progress,
        )
    if faults and not skip_unreadable:
        _refuse([fault for found in faults.values() for fault in found])

    failed = [
        faults.get(image) or faults.get(mask)
        for image, mask in zip(stamps.tolist(), mask_stamps.tolist(), strict=True)
    ]
    kept = np.flatnonzero([not found for found in failed])
    if len(samples) and not len(kept):
        raise InputError(f"None of the files can be read:{listing([found[0] for found in faults.values()])}")
    starts = {f"starts-{shelf.size}": shelf.find(stamps[kept])["start"] for shelf in shelves}
    folder = _write_set(
        root,
        {"kept": kept, **starts},
        [samples[index].id for index in kept],
        [regions[index] for index in kept],
        images[kept],
        mask_shelf.find(mask_stamps[kept]),
    )
    unreadable = tuple(
        SetAside(sample.id, f"unreadable: {found[0].reason}")
        for sample, found in zip(samples, failed, strict=True)
        if found
    )
    unused = sum(
        bool(one.regions and (one.regions.mask or one.regions.boxes))
        for one, slices in zip(samples, images["slices"], strict=True)
        if slices > 1
    )
    notes = (f"The regions of {unused:,} scan(s) are not used: only images have regions.",) if unused else ()
    return Prepared(folder, unreadable, notes)


def _refuse(faults: Sequence[Unreadable]) -> None:
    raise InputError(
        f"{len(faults):,} file(s) cannot be read:{listing(sorted(map(str, faults)), len(faults))}\n"
        "Replace them, or leave them out with --skip-unreadable."
    )


def _write_set(
    root: Path,
    places: Mapping[str, np.ndarray],
    names: Sequence[str],
    regions: Sequence[Regions | None],
    images: np.ndarray,
    masks: np.ndarray,
) -> Path:
    marked = masks["slices"] > 0
    arrays = {
        **places,
        **{name: images[name] for name in ("key", *_FACTS)},
        "annotated": np.array([one is not None for one in regions], bool),
        "boxes": unit_boxes(names, regions, images["width"], images["height"]),
        "mask_rows": np.where(marked, marked.cumsum() - 1, -1),
    }

    def write(folder: Path) -> None:
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)
        # A copy, because a run stores and hashes its masks, and the shelf holds other data sets' too.
        rows = Shelf(root / "masks", MASK_SIZE).rows()
        header = {"descr": "|u1", "fortran_order": False, "shape": (int(marked.sum()), MASK_SIZE, MASK_SIZE)}
        with (folder / "masks.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(rows[start].tobytes() for start in masks["start"][marked])

    return build_once(root / "sets" / digest(list(arrays), *arrays.values(), masks["stamp"]), write)
