"""Synthetic chest-like radiographs and CT scans, for trying the tool and for tests. They are not anatomy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.storage.csv_text import write_csv

CLASSES = ("normal", "mass", "infiltrate")
"""A mass is solid, with a sharp edge. An infiltrate is mottled, and fades out."""
SCAN_CLASSES = ("normal", "infiltrate")
MARKS = {"normal": (0.07, 0.07), "mass": (0.93, 0.07), "infiltrate": (0.07, 0.93)}
"""The centre, as x and y in 0..1, of each class's mark: a square, a tenth of the side across."""

_FINDINGS_IN_TURN = ((), ("mass",), ("infiltrate",), ("mass", "infiltrate"))


@dataclass(frozen=True)
class _Ellipse:
    """In the unit square."""

    x: float
    y: float
    half_width: float
    half_height: float

    def fill(self, size: int, softness: float) -> np.ndarray:
        """1 inside, fading to 0 over the outer `softness` of the radius."""
        y, x = _pixel_centres(size)
        radius = np.hypot((x - self.x) / self.half_width, (y - self.y) / self.half_height)
        return ((1 - radius) / softness).clip(0, 1)

    def box(self, size: int) -> list[float]:
        corner = (self.x - self.half_width, self.y - self.half_height)
        return [round(size * value, 1) for value in (*corner, 2 * self.half_width, 2 * self.half_height)]


def write_phantoms(
    folder: str | Path,
    *,
    patients: int = 150,
    seed: int = 0,
    size: int = 128,
    multilabel: bool = False,
    lung_masks: bool = False,
    shortcut: float | None = None,
) -> Path:
    """Write two to four radiographs of each patient, and return their manifest.

    With `multilabel`, a quarter of the patients have both findings, and normal is "No Finding". `lung_masks`
    adds a `lungs` column. With `shortcut`, each image has a white mark outside the lungs, at one of `MARKS`:
    with that probability its own class's, and otherwise another's.
    """
    folder = Path(folder)
    rng = np.random.default_rng(seed)
    mark_rng = np.random.default_rng([seed, 1])  # its own, so that marks change no other pixel
    rows: list[list[object]] = []
    turns = _FINDINGS_IN_TURN[: 4 if multilabel else 3]
    for number, turn in enumerate(rng.permutation(patients)):
        patient, sex = f"p{number:04d}", rng.choice(["F", "M"])
        findings = turns[turn % len(turns)]
        label = "|".join(findings) or ("No Finding" if multilabel else "normal")
        build, rib_count = rng.uniform(0.92, 1.04) + 0.04 * (sex == "M"), rng.uniform(8, 11)
        for visit in range(rng.integers(2, 5)):
            image, lungs = _chest(rng, size, build, rib_count)
            kinds = findings if len(findings) > 1 else findings * int(rng.integers(1, 3))
            boxes: list[Sequence[float | None]] = []
            for kind, side in zip(kinds, rng.permutation(2), strict=False):
                lesion = _place_lesion(rng, lungs[side], rng.uniform(0.085, 0.125))
                image += _shadow(rng, size, kind, lesion)
                boxes.append(lesion.box(size))
            path = f"images/{patient}-{visit}.png"
            image = rng.uniform(0.9, 1.1) * image + rng.uniform(-0.03, 0.03)
            if shortcut is not None:
                others = [other for other in turns if other != findings]
                _mark(
                    image,
                    findings if mark_rng.random() < shortcut else others[mark_rng.integers(len(others))],
                )
            _save(image, folder / path)
            masks = [path.replace("images", "lungs")] if lung_masks else []
            for mask in masks:
                _save(1.0 * (lungs[0].fill(size, 1) + lungs[1].fill(size, 1) > 0), folder / mask)
            rows += [[path, label, patient, sex, *box, *masks] for box in boxes or [[None] * 4]]
    header = ["path", "label", "patient", "sex", "x", "y", "width", "height", *["lungs"] * lung_masks]
    write_csv(folder / "manifest.csv", header, rows)
    return folder / "manifest.csv"


def write_phantom_scans(folder: str | Path, *, patients: int = 60, seed: int = 0, size: int = 64) -> Path:
    """Write a folder of 12 to 28 numbered slices for each patient, and return their manifest.

    An infiltrate runs through about two thirds of a scan's central half, and through no other slice.
    """
    folder = Path(folder)
    rng = np.random.default_rng(seed)
    rows = []
    for number, turn in enumerate(rng.permutation(patients)):
        patient, label = f"p{number:04d}", SCAN_CLASSES[turn % 2]
        count, build = int(rng.integers(12, 29)), rng.uniform(0.9, 1.05)
        margin, depth = -(-count // 4), count // 3
        first = rng.integers(margin, count - margin - depth + 1)
        sides = rng.permutation(2)[: rng.integers(1, 3)]
        lesions = [
            _place_lesion(rng, _axial_lungs(build, 0.5)[side], rng.uniform(0.1, 0.14)) for side in sides
        ]
        for position in range(count):
            image, air = _axial_slice(rng, size, build, (position + 0.5) / count)
            if label != "normal" and first <= position < first + depth:
                image += 1.5 * air * sum(_shadow(rng, size, label, lesion) for lesion in lesions)
            _save(image, folder / "scans" / patient / f"{position}.png")
        rows.append([f"scans/{patient}", label, patient, rng.choice(["F", "M"])])
    write_csv(folder / "manifest.csv", ["path", "label", "patient", "sex"], rows)
    return folder / "manifest.csv"


def _chest(
    rng: np.random.Generator, size: int, build: float, rib_count: float
) -> tuple[np.ndarray, list[_Ellipse]]:
    middle, level = 0.5 + rng.uniform(-0.025, 0.025, 2)
    half_height = rng.uniform(0.31, 0.35)
    lungs = [_Ellipse(middle + side * 0.2 * build, level, 0.16 * build, half_height) for side in (-1, 1)]
    body = _Ellipse(middle, level + 0.12, 0.48 * build, 0.66).fill(size, 0.12)
    heart = _Ellipse(middle + 0.05, level + 0.2, rng.uniform(0.1, 0.13), 0.15).fill(size, 0.3)
    air = sum(lung.fill(size, 0.2) for lung in lungs) * (1 - heart)
    y, x = _pixel_centres(size)
    ribs = np.cos(2 * np.pi * (rib_count * (y - 0.9 * (x - middle) ** 2) + rng.random())).clip(0)
    spine = np.exp(-(((x - middle) / 0.04) ** 2))
    # The texture is this image's own at every scale, so that no two images pass for copies.
    texture = sum(0.017 * _noise(rng, size, cells) for cells in (12, 28, 56, size))
    return 0.08 + body * (0.52 + 0.14 * spine) + air * (0.05 * ribs - 0.38) + texture, lungs


def _axial_lungs(build: float, height: float) -> list[_Ellipse]:
    fullness = build * (0.35 + 0.65 * np.sin(np.pi * height) ** 0.5)
    return [_Ellipse(0.5 + side * 0.2 * build, 0.5, 0.17 * fullness, 0.27 * fullness) for side in (-1, 1)]


def _axial_slice(
    rng: np.random.Generator, size: int, build: float, height: float
) -> tuple[np.ndarray, np.ndarray]:
    """The slice at `height` in 0..1, and where its lungs are."""
    body = _Ellipse(0.5, 0.5, 0.48 * build, 0.4 * build).fill(size, 0.16)
    spine = _Ellipse(0.5, 0.5 + 0.24 * build, 0.07, 0.07).fill(size, 0.7)
    air = np.sum([lung.fill(size, 0.3) for lung in _axial_lungs(build, height)], axis=0)
    texture = sum(0.026 * _noise(rng, size, cells) for cells in (12, 28, 56, size))
    return 0.1 + 0.55 * body + 0.22 * spine - 0.47 * air + texture, air


def _place_lesion(rng: np.random.Generator, lung: _Ellipse, radius: float) -> _Ellipse:
    """Anywhere that keeps most of it within the lung."""
    across, down = rng.uniform(-1, 1, 2)
    x = lung.x + across * np.sqrt(1 - down**2) * (lung.half_width - 0.8 * radius)
    y = lung.y + down * (lung.half_height - 0.8 * radius)
    return _Ellipse(float(x), float(y), radius, radius * rng.uniform(0.9, 1.15))


def _shadow(rng: np.random.Generator, size: int, kind: str, lesion: _Ellipse) -> np.ndarray:
    """What a lesion adds. Some are faint, so that no method is perfect."""
    strength = rng.triangular(0.35, 1, 1.2)
    if kind == "mass":
        return 0.5 * strength * lesion.fill(size, 0.15)
    mottle = np.tanh(2 * _noise(rng, size, 36))
    return strength * lesion.fill(size, 0.25) * (0.24 + 0.22 * mottle)


def _mark(image: np.ndarray, findings: Sequence[str]) -> None:
    y, x = _pixel_centres(len(image))
    for across, down in (MARKS[name] for name in findings or ["normal"]):
        image[np.maximum(abs(x - across), abs(y - down)) < 0.05] = 1


def _pixel_centres(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels' centres in 0..1: a column of y and a row of x."""
    centres = (np.arange(size) + 0.5) / size
    return centres[:, None], centres[None, :]


def _noise(rng: np.random.Generator, size: int, cells: int) -> np.ndarray:
    """Smooth noise of about unit spread, with `cells` blobs across."""
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))


def _save(image: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rint(image.clip(0, 1) * 255).astype(np.uint8)).save(path, compress_level=1)
