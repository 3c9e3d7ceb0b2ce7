"""Time and memory of the search for copies, after decoding: `python benchmark/speed/copies.py [--small]`.

The images are phantoms, which look more alike than real chests do. One in fifty gets a cropped, mirrored
JPEG copy. The full size needs about 3 GB of scratch disk.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image, ImageOps

from zoo import Sample
from zoo.data.cache import Prepared, prepare
from zoo.data.copies import Copies, find_copies
from zoo.data.phantoms import write_phantoms
from zoo.report.markdown import table

ONE_IN = 50


def write_images(folder: Path, count: int) -> tuple[list[Path], int]:
    """The files, with the copies last, and how many copies there are. Copy `n` is of file `n`."""
    write_phantoms(folder, patients=count * 7 // 20)
    planted = count // ONE_IN
    originals = sorted(folder.glob("images/*.png"))[: count - planted]
    copies = [file.with_suffix(".jpg") for file in originals[:planted]]
    for original, copy in zip(originals, copies, strict=False):
        with Image.open(original) as image:
            ImageOps.mirror(image.crop((4, 2, image.width - 1, image.height - 5))).save(copy, quality=80)
    return originals + copies, planted


def measure(prepared: Prepared) -> tuple[Copies, float, float]:
    """The copies, the seconds, and the peak resident gigabytes, which include the mapped pixels."""
    process = psutil.Process()
    resident = [process.memory_info().rss]
    start = time.perf_counter()
    copies = find_copies(prepared, lambda *_: resident.append(process.memory_info().rss))
    return copies, time.perf_counter() - start, max(resident) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="3,000 images instead of 100,000")
    count = 3_000 if parser.parse_args().small else 100_000
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_HOME"] = str(Path(scratch, "home"))
        files, planted = write_images(Path(scratch), count)
        prepared = prepare([Sample(file.name, (file,)) for file in files], [])
        copies, first, gigabytes = measure(prepared)
        _, second, _ = measure(prepared)
    found = int((copies.second - copies.first == len(files) - planted).sum())
    figures = {
        "Images": f"{len(files):,}",
        "First run (s)": f"{first:.1f}",
        "Peak memory (GB)": f"{gigabytes:.2f}",
        "Second run / first": f"{second / first:.4f}",
        "Planted copies found": f"{found:,} of {planted:,}",
        "Other pairs": f"{len(copies) - found:,}",
    }
    print(table(list(figures), [list(figures.values())], "r"))


if __name__ == "__main__":
    main()
