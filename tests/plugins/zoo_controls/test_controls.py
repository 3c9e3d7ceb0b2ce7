import pkgutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.ensemble import ExtraTreesRegressor

import zoo
import zoo_controls
from tests.data.copies.planting import chest, near_copy, write_data
from zoo.data.cohort import assemble
from zoo.data.splits import Population, SplitOptions, split

SPECS = {spec.name.removeprefix("control-"): spec for spec in zoo_controls.zoo_methods()}


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(200, size=(count, 32, 32), dtype=np.uint8)


def examples(pixels, labels, slices=1, **metadata):
    count = len(labels)
    keys = np.arange(count, dtype=np.uint64)
    inputs = zoo.Inputs(pixels, np.arange(count) * slices, np.full(count, slices), keys, metadata)
    masks = np.zeros_like(pixels)
    masks[:, 8:24, 8:24] = 255
    inputs = inputs.with_extra("lungs", replace(inputs, _store=masks), np.arange(count))
    return zoo.Examples(inputs, np.asarray(labels, np.int8), zoo.RegionSet.unannotated(count))


def new(name, classes, multilabel=False):
    task = zoo.Task(tuple(map(str, range(classes))), multilabel, lesion_classes=("1",))
    return pkgutil.resolve_name(SPECS[name].method)(SPECS[name].settings, task)


def fitted(name, train, multilabel=False, seed=0):
    control = new(name, train.labels.shape[1], multilabel)
    control.fit(train, train, zoo.Context(seed, checkpoints=None))
    return control


def accuracy(name, data):
    """Trained on the first half, and tested on the second."""
    train, test = (data.take(half) for half in np.split(np.arange(len(data)), 2))
    return (
        fitted(name, train).predict(test.inputs).scores.argmax(axis=1) == test.labels.argmax(axis=1)
    ).mean()


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize(("multilabel", "slices"), [(False, 1), (True, 1), (False, 3)])
def test_predictions_survive_saving_refitting_and_batching(name, multilabel, slices, tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(-1, 2, (40, 3)) if multilabel else np.eye(3)[np.arange(40) % 2]
    labels[:, 2] = 0  # A class that training lacks.
    data = examples(noise(40 * slices), labels, slices, width=random.integers(99, 999, 40).astype(str))
    control, loaded = fitted(name, data.take(np.arange(30)), multilabel), new(name, 3, multilabel)
    control.save(tmp_path)
    loaded.load(tmp_path)
    some, refitted = np.array([37, 2]), fitted(name, data.take(np.arange(30)), multilabel)
    whole = control.predict(data.inputs)
    for output in SPECS[name].outputs:
        assert np.isfinite(getattr(whole, output)).all()
        for other in (loaded, refitted):
            assert (
                getattr(other.predict(data.inputs.take(some)), output) == getattr(whole, output)[some]
            ).all()
    if whole.scores is not None:
        assert (whole.scores[:, 2] <= 0).all()
        assert multilabel or not whole.probabilities or np.allclose(whole.scores.sum(axis=1), 1)


def test_majority_counts_only_known_labels():
    data = examples(noise(4), [[1, 0], [1, 1], [0, 0], [zoo.UNKNOWN, 0]])
    prediction = fitted("majority", data, multilabel=True).predict(data.inputs)
    assert prediction.scores[0] == pytest.approx([2 / 3, 1 / 4])
    assert prediction.decisions[0].tolist() == [True, False]


@pytest.mark.parametrize(("rows", "low", "high"), [(slice(0, 2), 0.95, 1), (slice(3, 29), 0.35, 0.65)])
def test_border_sees_the_border_and_nothing_else(rows, low, high):
    pixels = noise(200)
    pixels[1::2, rows, 3:29] = 255
    assert low <= accuracy("border", examples(pixels, np.eye(2)[np.arange(200) % 2])) <= high


@pytest.mark.parametrize(("rows", "low", "high"), [(slice(4, 8), 0.95, 1), (slice(8, 24), 0.35, 0.65)])
def test_outside_sees_all_but_the_lungs_and_outline_no_pixel(rows, low, high):
    pixels = noise(200)
    pixels[1::2, rows, 8:24] = 255
    data = examples(pixels, np.eye(2)[np.arange(200) % 2])
    assert low <= accuracy("outside", data) <= high
    assert accuracy("outline", data) == 0.5
    data.inputs.extra["lungs"]._store[1::2, 20:] = 0
    assert accuracy("outline", data) == 1


@pytest.mark.parametrize("values", [["30", "71.5", "", "80"], ["F", "M", "F", "M"]])
def test_columns_reads_numbers_and_text(values):
    data = examples(noise(80), np.eye(2)[np.arange(80) % 2], anything=np.array(values * 20))
    assert accuracy("columns", data) == 1


def test_stored_trees_predict_as_scikit_learn_does(monkeypatch):
    forests, fit = [], ExtraTreesRegressor.fit
    monkeypatch.setattr(ExtraTreesRegressor, "fit", lambda *arguments: forests.append(fit(*arguments)))
    control = fitted("border", examples(noise(60), np.eye(3)[np.arange(60) % 3]))
    inputs = examples(noise(20, seed=1), np.zeros((20, 3))).inputs
    assert control.predict(inputs).scores == pytest.approx(
        forests[0].predict(control.features(inputs)), abs=1e-6
    )


@pytest.mark.parametrize(("column", "values"), [("height", ["200", "300"]), ("view", ["AP", "PA"])])
def test_metadata_finds_a_telling_column(column, values):
    data = examples(noise(40), np.eye(2)[np.arange(40) % 2], **{column: np.array(values * 20)})
    assert accuracy("metadata", data) == 1


def test_nearest_skips_neighbours_whose_label_is_unknown():
    pixels = noise(3)
    pixels[1, :24] = pixels[0, :24]
    data = examples(pixels, [[1, zoo.UNKNOWN], [0, 1], [0, 0]])
    assert fitted("nearest", data, multilabel=True).predict(data.inputs).decisions[0].tolist() == [True, True]


def test_position_is_the_mean_training_region_scaled_by_the_probability_of_a_lesion():
    pixels, ill = noise(60), np.arange(60) % 2
    pixels[ill == 1] = 255
    boxes = np.array([[[0, 0, 0, 0]], [[0, 0, 0.5, 1]], [[0, 0, 0, 0]], [[0, 0, 1, 0.5]]] * 15)
    data = examples(pixels, np.eye(2)[ill])
    data = replace(data, regions=replace(data.regions, annotated=np.ones(60, bool), boxes=boxes))
    heatmaps = fitted("position", data).predict(data.inputs).heatmaps
    assert heatmaps[1, ::27, ::27] == pytest.approx(np.array([[1, 0.5], [0.5, 0]]), abs=0.05)
    assert heatmaps[0].max() < 0.05


def recognition(originals, folder):
    """Accuracy on random labels for four near copies of each patient, with grouping on and then off."""
    random = np.random.default_rng(0)
    images = [near_copy(original, random) for original in originals for _ in range(4)]
    dataset, prepared = write_data(folder, images, sizes=[32])
    for grouped in (True, False):
        groups, hits = assemble(dataset, prepared, SplitOptions(group_copies=grouped)).groups, []
        for seed in range(20):
            labels = np.eye(2, dtype=np.int8)[np.random.default_rng(seed).integers(2, size=150).repeat(4)]
            population = Population(("a", "b"), False, labels, groups, prepared.keys, np.full(600, ""))
            data = zoo.Examples(prepared.inputs(32), labels, prepared.regions)
            (roles,) = split(population, SplitOptions(seed=seed)).roles
            train, test = (data.take(np.flatnonzero(roles == role)) for role in ("train", "test"))
            hits.append((fitted("nearest", train).predict(test.inputs).decisions == test.labels).mean())
        print(f"grouped {grouped}: accuracy {np.mean(hits):.3f}")
        yield np.mean(hits)


def test_nearest_recognises_patients_unless_copies_are_grouped(tmp_path):
    grouped, ungrouped = recognition([chest(seed, 192) for seed in range(150)], tmp_path)
    assert 0.45 <= grouped <= 0.55
    assert ungrouped > 0.8


@pytest.mark.real_data
def test_nearest_recognises_real_patients_unless_copies_are_grouped(real_data, tmp_path):
    files = sorted((real_data / "covid-qu-ex/Train/Normal/images").iterdir())[:150]
    grouped, ungrouped = recognition([Image.open(file).convert("L") for file in files], tmp_path)
    assert 0.45 <= grouped <= 0.55
    assert ungrouped > 0.8
