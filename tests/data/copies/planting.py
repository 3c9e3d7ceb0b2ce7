"""Chests that look alike but differ in fine detail, and copies of them as they turn up in public data."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
from scipy.ndimage import gaussian_filter

from zoo import Dataset, Sample
from zoo.data.cache import prepare


def chest(seed, size=128):
    """Every seed has the very same outline: only the texture tells the patients apart."""
    random = np.random.default_rng(seed)
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    lungs = ((abs(x) - 0.4) / 0.28) ** 2 + (y / 0.65) ** 2 < 1
    image = 170 - 90 * gaussian_filter(lungs.astype(float), size / 40) + 20 * x
    for sigma in (size / 100, size / 16):
        texture = gaussian_filter(random.normal(size=(size, size)), sigma)
        image += 8 * texture / texture.std()
    return Image.fromarray(image.clip(0, 255).astype(np.uint8))


def crop(image, random):
    left, top, right, bottom = random.uniform(0, 0.05, 4) * np.tile(image.size, 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def tone(image, random):
    brighter = ImageEnhance.Brightness(image).enhance(random.uniform(0.8, 1.2))
    return ImageEnhance.Contrast(brighter).enhance(random.uniform(0.8, 1.2))


def mirror(image, random):
    return ImageOps.mirror(image)


def letter(image, random):
    lettered, place = image.copy(), random.uniform(0, [0.6, 0.9]) * image.size
    ImageDraw.Draw(lettered).text(tuple(place), "AP ERECT", 255, ImageFont.load_default(image.height // 16))
    return lettered


def resize(image, random):
    return ImageOps.scale(image, random.uniform(0.5, 1.5))


def jpeg(image, random):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(random.integers(50, 96)))
    return Image.open(file).copy()


def invert(image, random):
    return ImageOps.invert(image)


def flip(image, random):
    return ImageOps.flip(image)


def quarter_turn(image, random):
    return image.rotate(90 * random.integers(1, 4), expand=True)


def shear(image, random):
    slope = np.tan(np.radians(random.uniform(-8, 8)))
    across, down = (slope, 0) if random.random() < 0.5 else (0, slope)
    matrix = (1, across, -across * image.height / 2, down, 1, -down * image.width / 2)
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def turn(image, random):
    """Its corners are cut off, or else the canvas grows to hold them."""
    angle, expand = random.uniform(-20, 20), random.random() < 0.3
    return image.rotate(angle, Image.Resampling.BILINEAR, expand, fillcolor=fill(random))


def pad(image, random):
    return ImageOps.expand(
        image, tuple((random.uniform(0, 0.15, 4) * np.tile(image.size, 2)).astype(int)), fill(random)
    )


def fill(random):
    return int(random.choice([0, 0, 114, 255]))


CHANGES = (crop, tone, mirror, letter, resize, jpeg)
AUGMENTATIONS = (crop, tone, mirror, letter, invert, flip, quarter_turn, shear, turn, pad, resize, jpeg)


def near_copy(image, random, changes=CHANGES):
    """With one of the changes, and each of the others half of the time."""
    certain = random.integers(len(changes))
    for number, change in enumerate(changes):
        if number == certain or random.random() < 0.5:
            image = change(image, random)
    return image


def write_data(folder, images, labels=None, *, patients=None, splits=None, columns=None, sizes=()):
    """A data set and its pixels. A list of images is a scan; a label is a string of class letters."""
    folder.mkdir(parents=True, exist_ok=True)
    samples = []
    for number, image in enumerate(images):
        slices = image if isinstance(image, list) else [image]
        files = tuple(folder / f"{number:04d}-{position}.png" for position in range(len(slices)))
        for one, file in zip(slices, files, strict=True):
            one.save(file, compress_level=0)
        samples.append(
            Sample(
                f"MARKER{number:04d}",
                files,
                frozenset(labels[number] if labels else "ab"[number % 2]),
                group=patients and patients[number],
                split=splits and splits[number],
                columns={name: values[number] for name, values in (columns or {}).items()},
            )
        )
    classes = tuple(sorted({name for sample in samples for name in sample.labels}))
    dataset = Dataset("made-up", tuple(samples), classes, scans=isinstance(images[0], list))
    return dataset, prepare(samples, sizes)
