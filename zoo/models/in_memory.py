"""Arrays and PIL images as files, so that they are decoded by the very code that training used."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.contract.errors import InputError
from zoo.contract.samples import Sample

type InMemory = np.ndarray | Image.Image


def one_by_one(images: InMemory) -> list[InMemory]:
    """An array is one image if it is (height, width) or (height, width, colours), and else a stack."""
    if (
        isinstance(images, Image.Image)
        or images.ndim <= 2
        or (images.ndim == 3 and images.shape[2] in (1, 3, 4))
    ):
        return [images]
    return list(images)


def as_samples(images: Sequence[InMemory], folder: Path) -> tuple[Sample, ...]:
    """Their ids are their positions."""
    samples = tuple(Sample(str(number), (folder / f"{number}.tiff",)) for number in range(len(images)))
    for sample, image in zip(samples, images, strict=True):
        picture = image if isinstance(image, Image.Image) else _picture(image, sample.id)
        picture.save(sample.files[0])
    return samples


def _picture(array: np.ndarray, name: str) -> Image.Image:
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if array.dtype.kind == "f" and array.size and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    is_grey, is_colour = array.ndim == 2, array.ndim == 3 and array.shape[2] in (3, 4)
    if not array.size or not (
        (is_grey and array.dtype == np.uint16) or ((is_grey or is_colour) and array.dtype == np.uint8)
    ):
        raise InputError(
            f"Image {name} is an array of {array.dtype} with the shape {array.shape}. Give (height, width) "
            "or (height, width, 3) as uint8, grey uint16, or floats in 0..1, with bone bright."
        )
    return Image.fromarray(array)
