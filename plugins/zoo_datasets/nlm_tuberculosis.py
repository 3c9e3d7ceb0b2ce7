"""The Shenzhen and Montgomery sets, alone or side by side. A file's last digit says whether it shows TB."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import zoo

CREDIT = (
    "Shenzhen and Montgomery chest X-ray sets: Jaeger et al., QIMS 2014, U.S. National Library of Medicine."
)
PREFIXES = {"shenzhen": "CHNCXR", "montgomery": "MCUCXR"}
CLASSES = {"0": "normal", "1": "tuberculosis"}
MOST_WRAPPERS = 12


def detect(sets: tuple[str, ...], root: Path) -> bool:
    if len(sets) == 1:
        return _sets_in(root) == {*sets}
    return set().union(*map(_sets_in, _wrappers(root, depth=3))) == {*sets}


def read(sets: tuple[str, ...], root: Path, source: zoo.Source) -> zoo.Dataset:
    by_prefix = {PREFIXES[name]: name for name in sets}
    pattern = rf"(?:{'|'.join(by_prefix)})_\d+_([01])\.\w+$"
    dataset = zoo.read_class_folders(root, replace(source, label_from=pattern))
    samples = tuple(
        replace(
            sample,
            labels=frozenset(CLASSES[digit] for digit in sample.labels),
            columns={"source": by_prefix[sample.files[0].name[:6]]} if len(sets) > 1 else {},
        )
        for sample in dataset.samples
    )
    return replace(
        dataset, name="-".join(sets), samples=samples, classes=tuple(CLASSES.values()), credit=CREDIT
    )


def _sets_in(root: Path) -> set[str]:
    """A folder with only one of the two labels is a class folder that a user made."""
    folders = [root / "CXR_png", root / "images", *([root] if root.name == "CXR_png" else [])]
    return {
        name
        for name, prefix in PREFIXES.items()
        for folder in folders
        if all(any(folder.glob(f"{prefix}_*_{digit}.*")) for digit in CLASSES)
    }


def _wrappers(root: Path, depth: int) -> Iterator[Path]:
    yield root
    inner = list(itertools.islice(root.glob("[!._]*/"), MOST_WRAPPERS + 1)) if depth else []
    for folder in inner if len(inner) <= MOST_WRAPPERS else ():
        yield from _wrappers(folder, depth - 1)


LAYOUTS = [
    zoo.LayoutSpec(
        "-".join(sets),
        partial(detect, sets),
        partial(read, sets),
        f"{title} X-rays for tuberculosis",
        draws_on,
    )
    for sets, title, draws_on in (
        (("shenzhen",), "Shenzhen", ()),
        (("montgomery",), "Montgomery", ()),
        (("shenzhen", "montgomery"), "Shenzhen and Montgomery", ("shenzhen", "montgomery")),
    )
]
