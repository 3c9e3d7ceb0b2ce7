"""A data set's samples as each model wants them: at its size, with its columns and its further images."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from zoo.contract.errors import InputError, suggestion
from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.contract.samples import Sample
from zoo.contract.spec import MethodSpec
from zoo.data.cache import CachedPixels, prepare
from zoo.data.lungs import LungMasks, lung_masks
from zoo.data.lungs.finding import to_mask
from zoo.data.pixels import read_image
from zoo.data.reading.words import name_key
from zoo.harness.records import GroundTruth

OTHER_ROWS_COLUMNS = "*"
"""In a control's `metadata`: the columns that the run's other rows ask for."""


@dataclass(frozen=True)
class Wants:
    size: int
    columns: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    originals: bool = False
    """Whether it resizes the images itself."""


@dataclass(frozen=True)
class DataFiles:
    """One fold of a data set, as another process finds it."""

    truth: Path
    pixels: Path
    roles: Path
    window: str
    find_lungs: bool = False
    further: Path | None = None
    """An `.npz` of the samples' `files`, and of their `lateral_rows` in `lateral_pixels`."""
    digest: str = ""
    """Of the pixels, labels, regions and roles."""
    image_digests: Mapping[str, str] = field(default_factory=dict)
    """Of each kind of further image that a row wants."""
    pool: Path | None = None
    pool_digest: str = ""
    swaps: Path | None = None


@dataclass(frozen=True)
class Samples:
    pixels: CachedPixels
    indices: np.ndarray
    """Which of the samples; the other arrays have a row for every one."""
    columns: Mapping[str, np.ndarray]
    window: str
    find_lungs: bool = False
    """Whether to pass over the data's own lung masks."""
    files: Sequence[Path] = ()
    laterals: tuple[CachedPixels, np.ndarray] | None = None
    """The lateral views, and each sample's row among them, or -1."""

    @classmethod
    def open(cls, data: DataFiles, truth: GroundTruth) -> Self:
        samples = cls(
            CachedPixels(data.pixels), np.arange(len(truth.ids)), truth.columns, data.window, data.find_lungs
        )
        if not data.further:
            return samples
        with np.load(data.further) as stored:
            samples = replace(samples, files=[Path(os.fsdecode(file)) for file in stored["files"].tolist()])
            if "lateral_rows" in stored:
                laterals = CachedPixels(Path(stored["lateral_pixels"].item())), stored["lateral_rows"]
                return replace(samples, laterals=laterals)
        return samples

    def take(self, indices: np.ndarray) -> Self:
        return replace(self, indices=self.indices[indices])

    def lungs(self) -> LungMasks:
        return lung_masks(self.pixels, self.indices, find_all=self.find_lungs, skip_unreadable=True)

    def inputs(self, wants: Wants) -> Inputs:
        inputs = self.pixels.inputs(wants.size)
        inputs = replace(inputs, metadata=wanted_columns(wants.columns, self.columns, len(inputs)))
        if wants.originals:
            inputs = inputs.with_originals(partial(_original, self.files, self.window))
        if "lateral" in wants.images:
            others, rows = self.laterals or (self.pixels, np.full(len(inputs), -1))
            inputs = inputs.with_extra("lateral", others.inputs(wants.size), rows)
        inputs = inputs.take(self.indices)
        if "lungs" in wants.images:
            masks = self.lungs()
            store: Any = _ResizedMasks(masks, wants.size)
            count = len(masks)
            sized = Inputs(store, np.arange(count), np.ones(count, int), masks.maps.keys)
            inputs = inputs.with_extra("lungs", sized, np.where(masks.plausible, np.arange(count), -1))
        return inputs


def prepare_views(
    views: Sequence[Sample | None],
    sizes: Iterable[int],
    window: str,
    skip: bool,
    progress: Progress,
    home: Path | None = None,
) -> tuple[CachedPixels, np.ndarray]:
    """Decode each sample's further view. Returns those that are readable, and each sample's row, or -1."""
    distinct = list({view.id: replace(view, regions=None) for view in views if view}.values())
    pixels = prepare(distinct, sizes, window=window, skip_unreadable=skip, progress=progress, home=home)
    rows = {distinct[index].id: row for row, index in enumerate(pixels.kept.tolist())}
    return pixels, np.array([rows.get(view.id, -1) if view else -1 for view in views])


def wanted_columns(
    names: Sequence[str], columns: Mapping[str, np.ndarray], count: int
) -> dict[str, np.ndarray]:
    """Under the method's own spelling. `check_columns` has refused the absent ones that matter."""
    by_key = {name_key(name): column for name, column in columns.items()}
    return {name: by_key.get(name_key(name), np.full(count, "")) for name in names}


def columns_for(spec: MethodSpec, settings: Mapping[str, Any]) -> tuple[str, ...]:
    if OTHER_ROWS_COLUMNS in spec.metadata:
        return tuple(str(settings.get("columns", "age")).split("|"))
    return spec.metadata


def check_columns(spec: MethodSpec, names: Collection[str], data: str) -> None:
    """A method would learn nothing from a blank column, and not say so. A control takes what there is."""
    for name in spec.metadata:
        if not spec.control and name_key(name) not in map(name_key, names):
            raise InputError(
                f"{spec.name} needs the column '{name}', which {data} lacks. {suggestion(name, names)} "
                "A manifest can give it."
            )


class _ResizedMasks:
    """Stands in for a store of pixels. Masks are resized when asked for, so they never fill the memory."""

    def __init__(self, masks: LungMasks, size: int) -> None:
        self._maps, self.shape = masks.maps, (len(masks), size, size)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        maps = self._maps.images(np.atleast_1d(np.arange(self.shape[0])[rows]))
        masks = np.array([to_mask(each, *self.shape[1:]) for each in maps], np.uint8) * np.uint8(255)
        return masks.reshape(-1, *self.shape[1:]) if isinstance(rows, slice) or np.ndim(rows) else masks[0]


def _original(files: Sequence[Path], window: str, row: int) -> np.ndarray:
    return np.rint(read_image(files[row], window) * 255).astype(np.uint8)
