"""Time and memory of the search for copies, after decoding.

The images are phantoms, which look more alike than real chests do. One in fifty gets a cropped, mirrored,
turned JPEG copy. The full size needs about 3 GB of scratch disk.
"""

import os
import time
from pathlib import Path

import psutil
from measuring import Options, Table
from PIL import Image, ImageOps

from zoo import Sample
from zoo.data.cache import CachedPixels, prepare
from zoo.data.copies import Copies, find_copies
from zoo.data.phantoms import write_phantoms

ONE_IN = 50


def write_images(folder: Path, count: int) -> tuple[list[Path], int]:
    """The files, with the copies last, and how many copies there are. Copy `n` is of file `n`."""
    write_phantoms(folder, patients=count * 7 // 20)
    planted = count // ONE_IN
    originals = sorted(folder.glob("images/*.png"))[: count - planted]
    copies = [file.with_suffix(".jpg") for file in originals[:planted]]
    for original, copy in zip(originals, copies, strict=False):
        with Image.open(original) as image:
            cropped = image.crop((4, 2, image.width - 1, image.height - 5))
        ImageOps.mirror(cropped).rotate(15, Image.Resampling.BILINEAR).save(copy, quality=80)
    return originals + copies, planted


def measure(prepared: CachedPixels) -> tuple[Copies, float, float]:
    """The copies, the CPU seconds, and the peak resident gigabytes, which include the mapped pixels."""
    process = psutil.Process()
    resident = [process.memory_info().rss]
    start = time.process_time()
    copies = find_copies(prepared, lambda *_: resident.append(process.memory_info().rss))
    return copies, time.process_time() - start, max(resident) / 1e9


def run(options: Options, scratch: Path) -> None:
    count = options.samples or (500 if options.small else 100_000)
    os.environ["ZOO_HOME"] = str(scratch / "home")
    files, planted = write_images(scratch / "images", count)
    prepared = prepare([Sample(file.name, (file,)) for file in files], [])
    copies, first, gigabytes = measure(prepared)
    _, second, _ = measure(prepared)
    found = int((copies.second - copies.first == len(files) - planted).sum())
    figures = {
        "Images": f"{len(files):,}",
        "First run (CPU s)": f"{first:.1f}",
        "Peak memory (GB)": f"{gigabytes:.2f}",
        "Second run / first": f"{second / first:.4f}",
        "Planted copies found": f"{found:,} of {planted:,}",
        "Other pairs": f"{len(copies) - found:,}",
    }
    Table(*figures, left=0).row(*figures.values())
