"""The pictures that `zoo predict --heatmaps` draws."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, PngImagePlugin

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Sample
from zoo.data.pixels import read_image
from zoo.models.predicted import WRITER, check_parents
from zoo.report.overlay import overlay
from zoo.storage.files import replacing
from zoo.storage.names import digest, slug

LONGEST_SIDE = 1024


def heatmap_files(folder: Path, samples: Sequence[Sample], given: Sequence[Path]) -> dict[str, Path]:
    """Where each id's picture goes. None may replace a user's file, or become an input."""
    for path in given:
        if path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"--heatmaps {folder} lies within the input {path}, where its pictures would later be "
                "taken for images. Choose a folder outside it."
            )
    check_parents(folder / "*.png")
    # The hash keeps apart files of one name from different folders.
    files = {
        sample.id: folder / f"{slug(PurePosixPath(sample.id).stem.lower())}-{digest(sample.id)[:8]}.png"
        for sample in samples
    }
    inputs = {file.resolve() for sample in samples for file in sample.files}
    taken = [
        file for file in files.values() if file.exists() and (file.resolve() in inputs or not _is_ours(file))
    ]
    if taken:
        raise InputError(f"--heatmaps would replace these files:{listing(taken)}\nChoose another folder.")
    return files


def draw_heatmap(target: Path, image: np.ndarray, heatmap: np.ndarray) -> None:
    if heatmap.min() < 0 or heatmap.max() > 1:
        heatmap = (heatmap - heatmap.min()) / (np.ptp(heatmap) or 1)
    stamp = PngImagePlugin.PngInfo()
    stamp.add_text("Software", WRITER)
    with replacing(target) as draft:
        overlay(image, heatmap).save(draft, pnginfo=stamp, compress_level=1)


def unstretched(file: Path, window: str) -> np.ndarray:
    """The image in its own proportions, as uint8."""
    picture = Image.fromarray(np.rint(read_image(file, window) * 255).astype(np.uint8))
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.asarray(picture)


def _is_ours(file: Path) -> bool:
    try:
        with Image.open(file) as picture:
            return picture.info.get("Software") == WRITER
    except OSError:
        return False
