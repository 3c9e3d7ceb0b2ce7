"""Columns and further images, through the plugins in `examples/`."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import zoo
from examples.age_sex import AgeSex
from examples.two_views import TwoViews
from tests.training.builders import fitted, inputs_of, make, spots
from zoo.contract.errors import ContractError
from zoo.training.augment import AUGMENTATIONS, mixup
from zoo.training.columns import Column, encode_columns

FAST = {"backbone": "test_resnet", "freeze": True, "probe": True, "augment": "none"}


@pytest.fixture
def weights_file(tmp_path):
    torch.manual_seed(7)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.safetensors")
    return tmp_path / "weights.safetensors"


def noise(count, seed):
    """Images that say nothing of their labels."""
    images = np.random.default_rng(seed).integers(40, 100, (count, 32, 32), np.uint8)
    return replace(spots(count), inputs=inputs_of(images))


def aged(count, seed):
    examples, rng = noise(count, seed), np.random.default_rng(seed)
    ages = rng.integers(20, 40, count) + 40 * examples.labels[:, 1]
    metadata = {"age": ages.astype(str), "sex": rng.choice(["F", "M"], count)}
    return replace(examples, inputs=replace(examples.inputs, metadata=metadata))


def with_laterals(count, seed):
    """Only the lateral view shows the spot, and the first sample has none."""
    examples, rows = noise(count, seed), np.array([-1, *range(1, count)])
    return replace(
        examples, inputs=examples.inputs.with_extra("lateral", spots(count, seed=seed).inputs, rows)
    )


def encoded(train, cells):
    return encode_columns([Column.fit("it", np.array(train))], {"it": np.array(cells)}, len(cells)).tolist()


def test_numbers_are_scaled_by_the_training_data():
    assert encoded(["40", "60"], ["50", " 70.0", ">90", "90+", "", "n/a"]) == [[0], [2], [4], [4], [0], [0]]
    assert encoded(["40", "60", "unknown"], ["30", ""]) == [[-2, 0], [0, 1]]


def test_categories_are_one_hot_in_any_case_and_a_lone_value_is_not_kept():
    train = ["M", "m", "F", "Female ", "Jane Doe", ""]
    assert Column.fit("sex", np.array(train)).categories == ["f", "m"]
    assert encoded(train, ["f", "MALE", "", "other"]) == [[1, 0], [0, 1], [0, 0], [0, 0]]


def test_a_number_in_another_notation_is_not_taken_for_unknown():
    with pytest.raises(ContractError, match="'it' holds numbers"):
        encoded(["40", "60"], ["006M"])


@pytest.mark.parametrize(("kind", "data"), [(AgeSex, aged), (TwoViews, with_laterals)])
def test_what_only_the_further_input_shows_is_learnt_and_saved(tmp_path, weights_file, kind, data):
    method, _ = fitted(kind, tmp_path, data(200, 0), data(32, 1), weights_file=weights_file, epochs=1, **FAST)
    test = data(20, 2)
    prediction = method.predict(test.inputs)
    assert (prediction.scores.argmax(axis=1) == test.labels[:, 1]).mean() >= 0.9
    assert prediction.heatmaps.shape == (20, 2, 2)
    method.save(tmp_path)
    (loaded := make(kind, **FAST)).load(tmp_path)
    assert loaded.predict(test.inputs).scores == pytest.approx(prediction.scores, abs=1e-4)


def test_a_column_that_is_absent_or_written_another_way_is_named(tmp_path):
    method, _ = fitted(AgeSex, tmp_path, aged(16, 0), aged(8, 1), backbone="test_resnet", mixup=0.5, epochs=1)
    inputs = aged(4, 2).inputs
    with pytest.raises(ContractError, match="column 'age'"):
        method.predict(replace(inputs, metadata={}))
    with pytest.warns(UserWarning, match=r"No 'sex' is one that the model knows \(f, m\)"):
        method.predict(replace(inputs, metadata={**inputs.metadata, "sex": np.array(list("0101"))}))


def test_cost_counts_each_view_even_before_fitting():
    one, two = (make(kind, backbone="test_resnet").cost() for kind in (AgeSex, TwoViews))
    assert two.macs == 2 * one.macs


def test_the_heat_map_is_of_the_main_image(tmp_path):
    class Blind(TwoViews):
        def forward(self, batch):
            return super().forward(replace(batch, present={"lateral": batch.present["lateral"] & False}))

    method, _ = fitted(
        Blind, tmp_path, with_laterals(8, 0), with_laterals(8, 1), backbone="test_resnet", size=32
    )
    assert method.predict(with_laterals(8, 2).inputs).heatmaps.any()


def test_further_images_follow_their_samples_and_are_black_where_absent():
    main, others = spots(3).inputs, spots(2, seed=1).inputs
    lateral = main.with_extra("lateral", others, np.array([1, -1, 0])).take(np.array([2, 1])).extra["lateral"]
    assert np.array_equal(lateral.images(), [others.images()[0], np.zeros((32, 32))])
    assert lateral.keys.tolist() == [others.keys[0], 0] and lateral.lengths.tolist() == [1, 0]
    none = main.with_extra("lateral", others.take(np.arange(0)), np.full(3, -1))
    assert not none.extra["lateral"].images().any()


@pytest.mark.parametrize(
    "augment", [AUGMENTATIONS["flip"], AUGMENTATIONS["crop"], lambda batch: mixup(batch, 1)]
)
def test_a_mask_moves_with_its_image(augment):
    torch.manual_seed(0)
    batch = zoo.Batch.load(spots(8), "cpu", with_regions=False)
    moved = augment(replace(batch, extra={"lungs": batch.images.clone()}))
    assert torch.equal(moved.extra["lungs"], moved.images) and not torch.equal(moved.images, batch.images)


@pytest.mark.parametrize("darken", [lambda images: images * 0, lambda images: images.zero_()])
def test_stored_outputs_do_not_stand_in_for_changed_images(tmp_path, weights_file, darken):
    class Dark(zoo.BackboneMethod):
        def forward(self, batch):
            return self.run_backbone(darken(batch.images))

    method, _ = fitted(Dark, tmp_path, weights_file=weights_file, **{**FAST, "probe": False})
    assert np.ptp(method.predict(spots(4).inputs).scores, axis=0).max() < 1e-6


def test_an_original_follows_its_sample_and_a_slice_has_only_its_square():
    inputs = inputs_of(pixels := spots(4).inputs.images(), lengths=[1, 2, 1])
    assert np.array_equal(inputs.original(2), pixels[3])
    decodable = inputs.with_originals(lambda row: np.full((5, 7), row)).take(np.array([2, 1]))
    slices = decodable.slices(np.array([1, 0]), np.array([0, 0]))
    assert np.array_equal(slices.original(0), pixels[1]) and np.array_equal(
        slices.original(1), np.full((5, 7), 2)
    )


def test_a_scans_slice_gets_that_slices_mask():
    scans, masks = (inputs_of(spots(4, seed=seed).inputs.images(), lengths=[2, 2]) for seed in (0, 1))
    slices = scans.with_extra("lungs", masks, np.array([-1, 1])).slices(
        np.array([0, 1, 1]), np.array([1, 0, 1])
    )
    assert np.array_equal(slices.extra["lungs"].images(), [np.zeros((32, 32)), *masks.scan(1)])
