"""Whether a row follows the lungs or the chest, on phantoms where the answer is known."""

from collections import Counter
from typing import ClassVar

import numpy as np
import pytest
from scipy import ndimage

import zoo
from tests.api.bench.toys import Ridge
from zoo.data.phantoms import MARKS, write_phantoms

SIZE = 64


class Reader(Ridge):
    """Needs no training: it reads the white mark outside the lungs, or the brightest patch within them."""

    defaults: ClassVar = {**Ridge.defaults, "size": SIZE, "reads": "mark"}

    def predict(self, inputs):
        images = inputs.images() / 255
        if self.settings["reads"] == "mark":
            places = [MARKS[name] for name in self.task.classes]
            return zoo.Prediction(
                np.stack([images[:, int(y * SIZE), int(x * SIZE)] for x, y in places], 1), False
            )
        lungs = ndimage.binary_erosion(inputs.extra["lungs"].images(), np.ones((1, 5, 5)))
        smooth = ndimage.uniform_filter(images, (1, 5, 5))
        mass = np.array(
            [one[inside].max() - np.median(one[inside]) for one, inside in zip(smooth, lungs, strict=True)]
        )
        return zoo.Prediction(
            np.stack([mass * (1 if name == "mass" else -1) for name in self.task.classes], 1), False
        )


@pytest.fixture
def marked():
    return write_phantoms("data", patients=120, size=SIZE, lung_masks=True, shortcut=0.95)


def test_a_reader_of_the_mark_follows_the_chest_and_a_reader_of_the_lesion_the_lungs(marked, bench):
    mark = zoo.MethodSpec("mark", method=Reader)
    lesion = zoo.MethodSpec("lesion", method=Reader, settings={"reads": "lesion"}, images=("lungs",))
    results = bench(marked, [mark, lesion], classes=["normal", "mass"], rank_by="follows_lungs")
    assert results["mark"].metrics["auroc"].value > 0.9
    assert results["mark"].metrics["follows_lungs"].value < 0.2
    assert results["lesion"].metrics["follows_lungs"].value > 0.8 and results.leader == "lesion"


@pytest.mark.parametrize("multilabel", [False, True])
def test_swaps_join_test_images_of_two_patients_and_go_both_ways(bench, multilabel):
    data = write_phantoms("data", patients=60, size=SIZE, lung_masks=True, multilabel=multilabel)
    results = bench(data, "ridge", folds=2)
    truth = results.run.truth
    for trial in results["ridge"].record.trials:
        swaps = trial.swaps
        assert np.isin([swaps.lungs, swaps.chests], trial.test.indices).all()
        assert (truth.groups[swaps.lungs] != truth.groups[swaps.chests]).all()
        differ = truth.labels[swaps.lungs] != truth.labels[swaps.chests]
        across = differ[np.arange(len(differ)), swaps.label] if multilabel else differ.any(axis=1)
        assert Counter(swaps.lungs[across].tolist()) == Counter(swaps.chests[across].tolist())
        assert 0 < (~across).sum() < across.sum() and (swaps.label >= 0).all() == multilabel


def test_the_swap_test_can_be_left_out_and_added_without_training(marked, bench, fits):
    assert bench(marked, "ridge", swap_test=False)["ridge"].record.trials[0].swaps is None
    assert bench(marked, "ridge", swap_test=True)["ridge"].record.trials[0].swaps is not None
    assert len(fits()) == 1


def test_a_suite_names_the_classes_that_the_swap_test_applies_to(marked, bench):
    results = bench(marked, "ridge", swap_classes=["normal", "mass"])
    swaps, labels = results["ridge"].record.trials[0].swaps, results.run.truth.labels.argmax(axis=1)
    lungs, chests, other = labels[swaps.lungs], labels[swaps.chests], results.classes.index("infiltrate")
    counted = (lungs != chests) & (lungs != other) & (chests != other)
    expected = (swaps.prediction.decisions.argmax(axis=1) == lungs)[counted].mean()
    assert results["ridge"].metrics["follows_lungs"].value == pytest.approx(expected)
