"""What a model's training images were like, and which inputs lie far outside them.

The summary holds only means and covariances over many images, and words from fixed lists, so it can be
published with the model.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zoo.contract.examples import Inputs
from zoo.data.appearance import Appearance, appearance_of
from zoo.data.cache import AUDIT_SIZE, CachedPixels
from zoo.data.pixels.dicom_headers import LATERAL, RADIOGRAPHS

VERSION = 1
"""Of the summary. One of another version marks nothing."""
FEWEST_IMAGES = 100
"""Well over the features of any covariance. With fewer, it would span just those images."""

_MOST_IMAGES = 2000
_DEPTHS = np.linspace(0.3, 0.7, 5)
"""Where a scan is looked at. Its ends show neck and belly."""
_FOLDS = 5
_KEPT_SHARE, _MARGIN, _LEAST_LIMIT = 0.995, 0.3, 2.4
"""The limit of strangeness lies a margin beyond nearly all the training images."""
_DOUBTFUL, _CLEAR_GAIN = 1.0, 1.2
"""An image over the first is turned and inverted, to see whether it becomes less strange by the second."""
_PLAINLY_FAMILIAR = 1.5
_LARGE_ENOUGH = 64
_BATCH = 256
_MODALITIES = {"CT": "CT", "MR": "MRI", "US": "ultrasound", "PT": "PET", "MG": "mammography"}
_OTHER_PARTS = re.compile(
    "ABDOMEN|ANKLE|ARM|BRAIN|BREAST|[CLT]?SPINE|ELBOW|EXTREMITY|FEMUR|FINGER|FOOT|FOREARM|HAND|HEAD|HIP|"
    "HUMERUS|JAW|KNEE|LEG|NECK|PELVIS|SHOULDER|SKULL|WRIST"
)
"""Listed rather than the chest's names, which hospitals spell in many ways and languages."""
_ASPECTS = ("layout", "spread of greys", "pattern of outlines")


@dataclass(frozen=True)
class _Normal:
    """A Gaussian of the layout, one of the greys, and a matched filter for the mean outlines."""

    mean_layout: np.ndarray
    layout_whitening: np.ndarray
    mean_greys: np.ndarray
    greys_whitening: np.ndarray
    outline_weights: np.ndarray

    @classmethod
    def fit(cls, seen: Appearance) -> Self:
        layout, greys, outlines = seen
        mean = outlines.mean(axis=0)
        weights = np.linalg.solve(_covariance(outlines, 1), mean)
        return cls(
            layout.mean(axis=0),
            _whitening(layout),
            greys.mean(axis=0),
            _whitening(greys),
            weights / (mean @ weights + 1e-9),
        )

    def distances(self, seen: Appearance) -> np.ndarray:
        """(images, aspects); larger is less familiar."""
        layout = (seen.layout - self.mean_layout) @ self.layout_whitening
        greys = (seen.greys - self.mean_greys) @ self.greys_whitening
        logs = [np.log((each**2).mean(axis=1) + 1e-3) for each in (layout, greys)]
        return np.column_stack([*logs, -seen.outlines @ self.outline_weights])


def summarise(prepared: CachedPixels, indices: np.ndarray) -> dict[str, Any] | None:
    """A JSON value that describes these training samples; `None` if they are too few to hide in it."""
    distinct = indices[np.sort(np.unique(prepared.keys[indices], return_index=True)[1])]
    inputs = prepared.inputs(AUDIT_SIZE).take(distinct)
    most = _MOST_IMAGES // (len(_DEPTHS) if (inputs.lengths > 1).any() else 1)
    _, images = _pictures(inputs.take(np.arange(0, len(inputs), len(inputs) // most + 1)))
    images = images[np.ptp(images, axis=(1, 2)) > 1]
    if len(images) < FEWEST_IMAGES:
        return None
    seen = appearance_of(images)
    # Distances of images that the fit has not seen. Neighbours stay together: they often share a patient.
    folds = np.arange(len(images)) * _FOLDS // len(images)
    unseen = np.concatenate(
        [
            _Normal.fit(Appearance(*(part[folds != fold] for part in seen))).distances(
                Appearance(*(part[folds == fold] for part in seen))
            )
            for fold in range(_FOLDS)
        ]
    )
    centre, spread = unseen.mean(axis=0), unseen.std(axis=0) + 1e-3
    needed = np.quantile(_strangeness((unseen - centre) / spread), _KEPT_SHARE) + _MARGIN
    modalities = {_modality(name) for name in prepared.exams["modality"][indices].tolist()}
    return {
        "version": VERSION,
        "normal": {name: array.round(4).tolist() for name, array in vars(_Normal.fit(seen)).items()},
        "centre": centre.round(4).tolist(),
        "spread": spread.round(4).tolist(),
        "limit": round(max(_LEAST_LIMIT, float(needed)), 1),
        "shortest_side": min(_LARGE_ENOUGH, int(np.quantile(_sides(prepared)[indices], 0.01)) // 2),
        "modalities": [] if "" in modalities else sorted(modalities),
        "other_parts": sorted(
            {_other_part(name) for name in prepared.exams["body_part"][indices].tolist()} - {""}
        ),
        "laterals": bool((prepared.exams["view"][indices] == LATERAL).any()),
    }


def unfamiliar(
    summary: dict[str, Any], prepared: CachedPixels, indices: np.ndarray | None = None
) -> list[str]:
    """For each sample, why it is far outside the training images, or "" if it is not."""
    indices = np.arange(len(prepared.keys)) if indices is None else indices
    if summary["version"] != VERSION:
        return [""] * len(indices)
    inputs = prepared.inputs(AUDIT_SIZE)
    by_pixels = [
        note
        for start in range(0, len(indices), _BATCH)
        for note in _pixel_notes(summary, inputs.take(indices[start : start + _BATCH]))
    ]
    exams = (prepared.exams[name][indices].tolist() for name in ("modality", "body_part", "view"))
    facts = zip(*exams, _sides(prepared)[indices].tolist(), by_pixels, strict=True)
    return [_note(summary, *each) for each in facts]


def _note(
    summary: dict[str, Any], modality: str, body_part: str, view: str, side: int, by_pixels: str
) -> str:
    modality, part, known = _modality(modality), _other_part(body_part), summary["modalities"]
    if modality and known and modality not in known:
        return f"Its header says {modality}, and the model was trained on {' and '.join(known)}."
    if part and part not in summary["other_parts"]:
        return f"Its header says {part}, a body part that no training image was marked as."
    if view == LATERAL and not summary["laterals"]:
        return "Its header says that it is a lateral view, which no training image was marked as."
    if side < summary["shortest_side"]:
        return f"At {side} px on its shorter side, it is far smaller than the training images."
    return f"{by_pixels} Its header says {modality}." if by_pixels and modality and not known else by_pixels


def _pixel_notes(summary: dict[str, Any], inputs: Inputs) -> Iterator[str]:
    normal = _Normal(**{name: np.array(values) for name, values in summary["normal"].items()})

    def deviations(images: np.ndarray) -> np.ndarray:
        return (normal.distances(appearance_of(images)) - summary["centre"]) / summary["spread"]

    counts, images = _pictures(inputs)
    ends = counts.cumsum()[:-1]
    for shown, aspects in zip(np.split(images, ends), np.split(deviations(images), ends), strict=True):
        middle, strangeness = shown[len(shown) // 2], np.median(_strangeness(aspects))
        if np.ptp(shown) <= 1:
            yield "It is blank."
            continue
        if strangeness > _DOUBTFUL:
            changes, undone = zip(*_undone(middle), strict=True)
            others = _strangeness(deviations(np.stack(undone)))
            as_it_is = _strangeness(aspects)[len(shown) // 2]
            if others.min() < min(_PLAINLY_FAMILIAR, as_it_is - _CLEAR_GAIN):
                yield f"It looks {changes[others.argmin()]}, compared with the training images."
                continue
        if strangeness <= summary["limit"]:
            yield ""
        elif np.diff(middle.astype(float)).std() > middle.std():  # Neighbours correlate by under a half.
            yield "It looks like noise."
        else:
            aspect = _ASPECTS[np.median(aspects, axis=0).argmax()]
            yield f"It looks like another kind of picture: its {aspect} is far from the training images'."


def _strangeness(deviations: np.ndarray) -> np.ndarray:
    """From each aspect's standard deviations. Outlines that show no chest at all are enough by themselves."""
    return np.maximum(deviations.mean(axis=1), deviations[:, -1] / 2)


def _undone(image: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """What may have been done to an image, and how it looked before."""
    yield "inverted", 255 - image
    for quarters, turned in ((1, "turned by a quarter"), (2, "upside down"), (3, "turned by a quarter")):
        yield turned, np.rot90(image, quarters)
        yield f"inverted and {turned}", 255 - np.rot90(image, quarters)


def _pictures(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """How many pictures stand for each sample, and all of them."""
    positions = [np.unique((_DEPTHS * length).astype(int)) for length in inputs.lengths]
    counts = np.array([len(each) for each in positions], int)
    owners = np.repeat(np.arange(len(inputs)), counts)
    return counts, inputs.slices(owners, np.concatenate([counts[:0], *positions])).images()


def _sides(prepared: CachedPixels) -> np.ndarray:
    return np.minimum(*(prepared.file_properties[name].astype(int) for name in ("width", "height")))


def _modality(code: str) -> str:
    """Empty for one that says nothing, such as a screenshot's OT."""
    return _MODALITIES.get(code, "X-ray" if code in RADIOGRAPHS else "")


def _other_part(text: str) -> str:
    """Empty unless the text names nothing but one part that is not the chest."""
    word = re.sub(r"^(LEFT|RIGHT)|[^A-Z]", "", text)
    return word.lower() if _OTHER_PARTS.fullmatch(word) else ""


def _whitening(rows: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(_covariance(rows, 0.1 * rows.shape[1] / len(rows)))).T


def _covariance(rows: np.ndarray, ridge: float) -> np.ndarray:
    covariance = np.cov(rows.T)
    return covariance + (ridge * covariance.diagonal().mean() + 1e-6) * np.eye(len(covariance))
