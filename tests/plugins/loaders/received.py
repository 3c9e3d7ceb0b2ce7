"""Oblong images, and a loader's model run on them as the harness would."""

import pkgutil

import numpy as np
import tomli_w
from PIL import Image

import zoo
import zoo_loaders

CLASSES = ["Normal", "COVID", "Pneumonia"]
SHAPES = [(97, 150), (151, 90), (120, 120), (83, 86), (200, 77)]


def oblongs(shapes=SHAPES):
    """Coarse blotches under fine noise, so that both the crop and the interpolation change the pixels."""
    random = np.random.default_rng(0)
    images = []
    for height, width in shapes:
        coarse = Image.fromarray(random.integers(0, 200, (5, 5), np.uint8)).resize((width, height))
        images.append(np.asarray(coarse).clip(max=200) + random.integers(0, 56, (height, width), np.uint8))
    return images


def inputs_of(images, size):
    squares = np.stack([np.asarray(Image.fromarray(image).resize((size, size))) for image in images])
    order = np.arange(len(images))
    inputs = zoo.Inputs(squares, order, np.ones_like(order), order.astype(np.uint64))
    return inputs.with_originals(images.__getitem__)


def loader_of(source):
    return next((loader for loader in zoo_loaders.zoo_loaders() if loader.detect(str(source))), None)


def describe(source):
    return loader_of(source).describe(str(source))


def opened(source, lesions=()):
    spec = describe(source)
    task = zoo.Task(spec.received.classes, spec.received.multilabel, tuple(lesions))
    method = pkgutil.resolve_name(spec.method)(spec.settings, task)
    method.open(str(source))
    return method


def predict(source, images, lesions=()):
    method = opened(source, lesions)
    return method.predict(inputs_of(images, method.settings["size"]))


def state_beside(model, **stated):
    model.with_name(f"{model.name}.toml").write_text(tomli_w.dumps(stated), "utf-8")


def assert_same(scores, expected):
    """The images must differ by far more than the tolerance, or any preprocessing would pass."""
    expected = np.asarray(expected)
    assert np.ptp(expected, axis=0).max() > 1e-2
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)
