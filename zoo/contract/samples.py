"""A data set as a layout describes it: files, labels and patients, before any pixel is decoded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Role = Literal["train", "val", "test"]


class Box(NamedTuple):
    """In pixels, from the top left corner of the upright image."""

    xmin: float
    ymin: float
    xmax: float
    ymax: float


@dataclass(frozen=True, slots=True)
class Regions:
    """Where the lesions are. With neither boxes nor mask, it says that there are none."""

    boxes: tuple[Box, ...] = ()
    mask: Path | None = None
    frame: tuple[int, int] | None = None
    """The (width, height) that the boxes refer to, when the file is a resized copy."""


@dataclass(frozen=True, slots=True)
class Sample:
    """An image, or a scan: a stack of slices with one label."""

    id: str
    """The path relative to the data folder, with `/`."""
    files: tuple[Path, ...]
    """One image or volume, or a scan's slices in anatomical order."""
    labels: frozenset[str] = frozenset()
    unknown: frozenset[str] = frozenset()
    """Classes that are neither present nor absent: they add no loss and enter no score."""
    group: str | None = None
    """The patient, if known."""
    split: Role | None = None
    regions: Regions | None = None
    """`None` is "not annotated"."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Anything else that is known, such as `view`, `sex`, `age` in years, `study` and `source`."""
    lungs: Path | None = None
    """The data's own mask of the lungs, which is anatomy and never a target."""


@dataclass(frozen=True, slots=True)
class SetAside:
    """A file or table row that is not used. The reason is public, so it names no file or patient."""

    name: str
    reason: str


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: tuple[Sample, ...]
    classes: tuple[str, ...]
    multilabel: bool = False
    scans: bool = False
    layout: str = ""
    credit: str = ""
    """Who made and labelled the data; boards show it."""
    notes: tuple[str, ...] = ()
    """Sentences on how the data was read. Boards show them, so they name no file or patient."""
    set_aside: tuple[SetAside, ...] = ()


@dataclass(frozen=True)
class Source:
    """A folder or manifest, with the user's options for reading and shaping it."""

    path: Path
    name: str | None = None
    layout: str | None = None
    unit: Literal["image", "scan"] | None = None
    views: Literal["frontal", "all"] = "frontal"
    where: Mapping[str, str] = field(default_factory=dict)
    labels: Path | None = None
    """A label table, or the folder that holds a public data set's tables."""
    key: str | None = None
    """`COLUMN=FIELD`: how the label table's rows meet the files."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name for a column (`path`, `label`, `patient`, ...) to the table's name for it."""
    label_columns: tuple[str, ...] = ()
    uncertain: Literal["ignore", "positive", "negative"] = "ignore"
    patient_from: str | None = None
    skip_missing: bool = False
    skip_unreadable: bool = False
    single_label: bool = False
    rename: Mapping[str, str] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    cap: int | Mapping[str, int] | None = None
    label_from: str | None = None
    """A regular expression whose first group, in a file's path, is its label."""


@dataclass(frozen=True)
class LayoutSpec:
    """A way that data lies on disk."""

    name: str
    detect: Callable[[Path], bool]
    """Is this folder the root of such data? It should be quick."""
    read: Callable[[Path, Source], Dataset]
    """Describe the data under that root."""
    summary: str = ""
    draws_on: tuple[str, ...] = ()
    """The layouts of the data sets that this one took images from."""
