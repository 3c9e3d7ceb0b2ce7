"""Decoding full-size DICOM into the cache: against pydicom and Pillow, on one core and on all, and again."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import imagecodecs
import numpy as np
import pydicom
from measuring import Options, Table, say
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_voi_lut

from zoo import Sample
from zoo.data.cache import prepare

HEIGHT, WIDTH, SIZE = 3000, 2500, 224
ENCODERS: dict[uid.UID, Callable[[np.ndarray], bytes | bytearray] | None] = {
    uid.ExplicitVRLittleEndian: None,
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k", bitspersample=12),
}


def radiograph(pixels: np.ndarray, syntax: uid.UID) -> pydicom.Dataset:
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    dataset.WindowCenter, dataset.WindowWidth = 2000, 3500
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    if encode := ENCODERS[syntax]:
        dataset.PixelData = encapsulate([bytes(encode(pixels))])
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def write_radiographs(folder: Path, syntax: uid.UID, count: int) -> list[Path]:
    """Copies of one 12-bit image. The cache goes by path, so it decodes each."""
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    noise = np.random.default_rng(0).normal(0, 8, (HEIGHT, WIDTH))
    dataset = radiograph((2000 + 1500 * np.sin(x / 300) * np.cos(y / 500) + noise).astype(np.uint16), syntax)
    paths = [folder / f"{number}.dcm" for number in range(count)]
    for path in paths:
        dataset.save_as(path, enforce_file_format=True)
    return paths


def plain_loader(paths: list[Path]) -> None:
    for path in paths:
        dataset = pydicom.dcmread(path)
        shown = apply_voi_lut(dataset.pixel_array, dataset).astype(np.float32)
        Image.fromarray(shown).resize((SIZE, SIZE), Image.Resampling.BICUBIC)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def measure(folder: Path, syntax: uid.UID, count: int) -> tuple[str, ...]:
    paths = write_radiographs(folder, syntax, count)
    decode = partial(prepare, [Sample(path.name, (path,)) for path in paths], [SIZE])
    plain_loader(paths[:1])  # neither side pays for its imports
    prepare([Sample("first", (paths[0],))], [SIZE], home=folder / "warm")
    plain = seconds(partial(plain_loader, paths))
    with patch.object(os, "process_cpu_count", return_value=1):
        one = seconds(partial(decode, home=folder / "one"))
    every, again = (seconds(partial(decode, home=folder / "every")) for _ in range(2))
    return (f"{1000 * one / count:.0f}", f"{plain / one:.1f}", f"{one / every:.1f}", f"{again / every:.3f}")


def run(options: Options, scratch: Path) -> None:
    cores = os.process_cpu_count() or 1
    count = (1 if options.small else 16) * cores
    say(f"{count} files of {WIDTH} x {HEIGHT}, 12 bits. The plain loader needs python-gdcm.")
    table = Table(
        "Syntax", "ms a file, 1 core", "Plain loader / ours", f"1 core / {cores} cores", "Again / first"
    )
    for syntax in ENCODERS:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            table.row(syntax.keyword, *measure(Path(folder), syntax, count))
