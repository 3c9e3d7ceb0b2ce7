"""What the formats for detection share: an image's findings are those of its boxes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from zoo.contract.errors import InputError, counted
from zoo.contract.samples import Box, Dataset, Regions, Role, Sample, SetAside, Source
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.words import usual_spellings


@dataclass(frozen=True)
class Boxed:
    name: str
    """The image, as its annotation names it."""
    findings: Sequence[tuple[str, Box]]
    frame: tuple[int, int] | None
    origin: Path
    role: Role | None = None


@contextmanager
def parsing(path: Path, format: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        ArithmeticError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        SyntaxError,
        RecursionError,
    ) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"{path} is not a whole {format} file ({detail}). Export it again.") from error


def as_dataset(
    format: str, images: Iterable[Boxed], files: FileIndex, source: Source, *notes: str
) -> RawDataset:
    """An image that several files describe has all their boxes, and the first role that they give."""
    images = list(images)
    spelling = usual_spellings(name for image in images for name, _ in image.findings)
    if not spelling:
        raise InputError(f"The {format} files under {files.root} hold no box, so they give no class.")
    samples: dict[str, Sample] = {}
    if flat := sum(not _has_area(box) for image in images for _, box in image.findings):
        notes += (f"Left out for having no area, though their findings count: {counted(flat, 'region')}.",)
    for image in images:
        hints = (image.role or "", image.origin.parent.name)
        if not (found := files.find(image.name, where=image.origin.name, hints=hints)):
            continue
        earlier = samples.get(found[0]) or Sample(found[0], (found[1],), split=image.role)
        boxes = {
            *(earlier.regions.boxes if earlier.regions else ()),
            *(box for _, box in image.findings if _has_area(box)),
        }
        labels = earlier.labels | {spelling[name] for name, _ in image.findings}
        regions = Regions(tuple(sorted(boxes)), frame=image.frame) if boxes or not labels else None
        samples[found[0]] = replace(earlier, labels=labels, regions=regions)
    unlisted = [SetAside(id, "no annotation") for id in files.listing.images if id not in samples]
    dataset = Dataset(
        files.root.name,
        tuple(samples.values()),
        tuple(sorted(set().union(*(sample.labels for sample in samples.values())))),
        multilabel=True,
        layout=format.lower(),
        notes=(
            f"An image's findings are those of its {format} boxes, and one without a box has none.",
            *notes,
        ),
        set_aside=(*files.set_aside(source), *unlisted),
    )
    return RawDataset(dataset, named=samples.keys())


def _has_area(box: Box) -> bool:
    """A stray click in an annotation tool leaves a box that has none."""
    return all(map(math.isfinite, box)) and box.xmax > box.xmin and box.ymax > box.ymin
