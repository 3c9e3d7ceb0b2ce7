"""Three networks on full-size DICOM. The timm script decodes each epoch; MONAI fills one cache for all three.

The full size needs about 5 GB of scratch disk.
"""

from pathlib import Path

import numpy as np
from contest import OUR_FAST_RECIPE, Work, hold, split
from decoding import HEIGHT, WIDTH, radiograph
from measuring import Options, phantoms, say
from PIL import Image
from pydicom import uid

from zoo.storage.csv_text import read_csv, write_csv

NETWORKS = ("resnet18", "deit-t", "densenet121")


def write_export(scratch: Path, count: int, shape: tuple[int, int], syntax: uid.UID) -> Path:
    """Phantoms enlarged to 12-bit radiographs, with a detector's noise."""
    source, folder = phantoms(scratch, count + count // 5), scratch / "dicom"
    folder.mkdir()
    noise = np.random.default_rng(0).normal(0, 8, shape).astype(np.float32)
    rows = list({row["path"]: row for row in read_csv(source)}.values())[:count]
    for number, row in enumerate(rows):
        with Image.open(source.parent / row["path"]) as image:
            grey = np.asarray(image.convert("F").resize(shape[::-1], Image.Resampling.BILINEAR))
        pixels = (300 + 13 * grey + noise).astype(np.uint16)
        radiograph(pixels, syntax).save_as(folder / f"{number}.dcm", enforce_file_format=True)
    lines = [(f"{number}.dcm", row["label"], row["patient"]) for number, row in enumerate(rows)]
    write_csv(folder / "manifest.csv", ("path", "label", "patient"), lines)
    return folder / "manifest.csv"


def run(options: Options, scratch: Path) -> None:
    count, epochs, shrink = (60, 1, 10) if options.small else (300, 5, 1)
    count, epochs = options.samples or count, options.epochs or epochs
    shape = HEIGHT // shrink, WIDTH // shrink
    syntax = uid.JPEGLosslessSV1 if options.compressed else uid.ExplicitVRLittleEndian
    networks = options.networks or (NETWORKS[:2] if options.small else NETWORKS)
    say(
        f"{count} files of {shape[1]:,} x {shape[0]:,} ({syntax.name}); {', '.join(networks)}. "
        f"Epochs: {epochs}. All fine-tune every layer, except our fast recipe."
    )
    data = split("dicom", write_export(scratch, count, shape, syntax), None, scratch)
    work = Work(data, networks, epochs, more_of_us={OUR_FAST_RECIPE: (f"--set=epochs={epochs}",)})
    hold(work, ("monai", "timm", "monai-default"), range(options.seeds or 1), options, scratch)
