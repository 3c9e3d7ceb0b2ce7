"""What the page needs of the pixels. It is stored, since `zoo submit` and its like have none at hand."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from zoo.contract.examples import Inputs
from zoo.contract.regions import MASK_SIZE, RegionSet
from zoo.data.cache import AUDIT_SIZE, VERSION
from zoo.data.cohort import Cohort
from zoo.data.lungs import LungMasks
from zoo.harness.folder import RunFolder
from zoo.harness.records import Row, Swaps
from zoo.harness.samples import Samples, Wants
from zoo.harness.suite import Suite
from zoo.harness.swaps import SwappedSamples, load_swaps
from zoo.report.explorer.strips import ASSETS, Strips, Style, Tiles, write_strips
from zoo.storage.files import write_text
from zoo.storage.names import digest

LARGEST_SIDE = 256
SLICES_SHOWN = 12
MOST_COPIES = 2000
_INDEX = Path(ASSETS, "pictures.json")
_GREY, _SCAN = Style(16), Style(SLICES_SHOWN)
_REGIONS, _LUNGS = (Style(64, bytes((0, 0, 0, 0, *line, 255))) for line in ((0, 255, 120), (90, 170, 255)))


@dataclass(frozen=True)
class Layer:
    strips: Strips
    samples: list[int]
    """Whose each square is, as indices of the truth. A scan has a whole strip; a swap is its lungs'."""


@dataclass(frozen=True)
class CopyPair:
    first: int
    second: int
    likeness: float
    labels_differ: bool


@dataclass(frozen=True)
class Pictures:
    layers: dict[str, Layer] = field(default_factory=dict)
    """Of "images", "regions", "lungs", "slices" and "swaps", those that the run has."""
    chests: list[int] = field(default_factory=list)
    """For each swap."""
    copies: list[CopyPair] = field(default_factory=list)
    """The first `MOST_COPIES` of `copies_found`."""
    copies_found: int | None = None


def store_pictures(
    folder: RunFolder, cohort: Cohort, suite: Suite, sizes: Collection[int], rows: Sequence[Row]
) -> None:
    """`sizes` are those decoded, and `rows` those that this command runs."""
    run, pixels = folder.stored_run(), cohort.prepared
    samples = Samples(pixels, np.arange(len(pixels.keys)), {}, suite.window, suite.lungs == "found")
    images = pixels.inputs(max(size for size in {AUDIT_SIZE, *sizes} if size <= LARGEST_SIDE))
    tested, copies = np.flatnonzero((run.roles == "test").any(axis=0)), _copies(cohort)
    layers, content = {}, (VERSION, run.identity, pixels.keys)

    def add(name: str, whose: np.ndarray, side: int, tiles: Tiles, style: Style, *more: object) -> None:
        if count := len(whose) * (SLICES_SHOWN if name == "slices" else 1):
            key = f"{name}-{digest(*content, whose, *more)}"
            if (earlier := load_pictures(folder.private).layers.get(name)) and key in earlier.strips.folder:
                side = max(side, earlier.strips.side)  # A command with smaller inputs keeps the sharper ones.
            strips = write_strips(folder.private, f"{key}-{side}", count, side, tiles, style)
            layers[name] = Layer(strips, whose.tolist())

    shown = np.union1d(tested, np.array([(pair.first, pair.second) for pair in copies], int))
    marked, scans = tested[pixels.regions.marked[tested]], tested[images.lengths[tested] > 1]
    swaps = _joined([load_swaps(folder.private / "swaps" / f"{key}.npz") for key in run.swaps if key])
    # Only masks that this command has made already, so that the page never waits for the lung finder.
    all_found = not len(scans) and any("lungs" in row.images for row in rows if row.status == "ok")
    with_lungs = tested if all_found else np.union1d(swaps.lungs, swaps.chests)
    lungs = samples.take(with_lungs).lungs()
    swapped = cache(lambda: SwappedSamples(samples, swaps).inputs(Wants(AUDIT_SIZE)))
    with folder.lock:
        add("images", shown, images.size, images.take(shown).images, _GREY)
        add("slices", scans, AUDIT_SIZE, partial(_slices, pixels.inputs(AUDIT_SIZE).take(scans)), _SCAN)
        add("regions", marked, MASK_SIZE, partial(_regions, pixels.regions.take(marked)), _REGIONS)
        add("lungs", with_lungs, AUDIT_SIZE, partial(_lungs, lungs), _LUNGS, lungs.maps.keys)
        add("swaps", swaps.lungs, AUDIT_SIZE, lambda at: swapped().images(at), _GREY, run.swaps)
        pictures = Pictures(layers, swaps.chests.tolist(), copies, len(cohort.copies))
        write_text(folder.private / _INDEX, TypeAdapter(Pictures).dump_json(pictures).decode())


def load_pictures(private: Path) -> Pictures:
    """Those that are there. An earlier release stored none, and a user may have deleted them."""
    try:
        pictures = TypeAdapter(Pictures).validate_json((private / _INDEX).read_bytes())
    except OSError, ValidationError:
        return Pictures()
    there = {name: each for name, each in pictures.layers.items() if (private / each.strips.folder).is_dir()}
    return replace(pictures, layers=there)


def _copies(cohort: Cohort) -> list[CopyPair]:
    """Different labels come first, and then the least alike."""
    copies, differ = cohort.copies, cohort.conflicts
    order = np.lexsort((copies.likeness, ~differ))[:MOST_COPIES]
    columns = (each[order].tolist() for each in (copies.first, copies.second, copies.likeness, differ))
    return [CopyPair(*pair) for pair in zip(*columns, strict=True)]


def _joined(folds: Sequence[Swaps]) -> Swaps:
    lungs, chests, label = (
        np.array([value for fold in folds for value in getattr(fold, name)], int)
        for name in ("lungs", "chests", "label")
    )
    return Swaps(lungs, chests, label, masks=np.zeros(0, bool))


def _slices(scans: Inputs, numbers: np.ndarray) -> np.ndarray:
    """Evenly from end to end."""
    scan, step = np.divmod(numbers, SLICES_SHOWN)
    positions = np.rint(step * (scans.lengths[scan] - 1) / (SLICES_SHOWN - 1)).astype(int)
    return scans.slices(scan, positions).images()


def _regions(regions: RegionSet, numbers: np.ndarray) -> np.ndarray:
    """From half of a region's own peak, so that a lesion smaller than a cell is still drawn."""
    areas = np.array([regions.planes(number, MASK_SIZE).max(axis=0) for number in numbers.tolist()])
    return _outlines(areas >= areas.max(axis=(1, 2), keepdims=True) / 2)


def _lungs(masks: LungMasks, numbers: np.ndarray) -> np.ndarray:
    return _outlines(masks.at(AUDIT_SIZE, numbers))


def _outlines(masks: np.ndarray) -> np.ndarray:
    around = np.pad(masks, ((0, 0), (1, 1), (1, 1)))
    inner = around[:, :-2, 1:-1] & around[:, 2:, 1:-1] & around[:, 1:-1, :-2] & around[:, 1:-1, 2:]
    return (masks & ~inner).astype(np.uint8)
