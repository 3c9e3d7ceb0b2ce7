"""The class shows inside the lungs, and more plainly in a mark outside them, which at test time lies."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import zoo
from tests.training.builders import TASK, Tiny, boxed, fitted, inputs_of, make
from zoo.contract.regions import MASK_SIZE
from zoo.training.lungs import usable_chests, with_other_chests

FAST = {"backbone": "test_resnet", "freeze": True, "probe": True, "augment": "none", "precision": "float32"}


def masked(images, masks, rows=None):
    rows = np.arange(len(images)) if rows is None else np.array(rows)
    return inputs_of(images).with_extra("lungs", inputs_of(masks * np.uint8(255)), rows)


def chests(count, seed, mark_lies=False):
    rng, sick = np.random.default_rng(seed), np.arange(count) % 2 == 1
    images, masks = rng.integers(60, 80, (count, 32, 32), np.uint8), np.zeros((count, 32, 32), bool)
    masks[:, 10:28, 4:14] = masks[:, 10:28, 18:28] = True
    images[sick, 14:22, 6:12] += 30
    images[sick != mark_lies, :7] = 255
    labels = np.eye(2, dtype=np.int8)[sick.astype(int)]
    return zoo.Examples(masked(images, masks), labels, zoo.RegionSet.unannotated(count))


@pytest.fixture
def weights_file(tmp_path):
    torch.manual_seed(7)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.safetensors")
    return tmp_path / "weights.safetensors"


def test_each_remedy_follows_the_lungs_though_the_rows_share_stored_stages(tmp_path, weights_file):
    rows = {"plain": {}, "lungs": {"sees": "lungs"}, "outside": {"sees": "outside"}, "swap": {"swap": 0.8}}
    test, follows = chests(40, 2, mark_lies=True), {}
    for name, changes in rows.items():
        settings = {**FAST, "epochs": 1, "lr": 1e-5, **changes}
        method, _ = fitted(
            zoo.BackboneMethod,
            tmp_path / name,
            chests(256, 0),
            chests(32, 1),
            weights_file=weights_file,
            **settings,
        )
        prediction = method.predict(test.inputs)
        follows[name] = (prediction.scores.argmax(axis=1) == test.labels[:, 1]).mean()
        method.save(tmp_path / name)
        (loaded := make(zoo.BackboneMethod, **settings)).load(tmp_path / name)
        assert loaded.predict(test.inputs).scores == pytest.approx(prediction.scores, abs=1e-4)
        assert prediction.heatmaps is not None and loaded.cost().macs
        assert loaded.extra_images(loaded.settings) == (("lungs",) if changes else ())
    assert max(follows["plain"], follows["outside"]) < 0.2 and min(follows["lungs"], follows["swap"]) > 0.8


@pytest.mark.parametrize("sees", ["lungs", "outside"])
def test_the_hidden_part_is_black_in_a_batch_in_an_export_and_after_augmentation(sees):
    torch.manual_seed(0)
    method, examples = make(Tiny, sees=sees), chests(8, 0)
    method.cost()
    batch, pixels = method.batch(examples), zoo.Batch.load(examples, "cpu", with_regions=False).images
    is_seen = batch.extra["lungs"] == (sees == "lungs")
    assert torch.equal(batch.images, torch.where(is_seen, pixels, 0))
    assert torch.equal(method.batch_of(pixels, batch.extra["lungs"]).images, batch.images)
    moved = method.augment(batch)
    assert moved.images.any() and not moved.images[moved.extra["lungs"] == (sees != "lungs")].any()


def test_an_image_without_a_plausible_mask_gets_typical_lungs():
    (method := make(Tiny, sees="lungs")).cost()
    batch = method.batch(masked(np.full((1, 32, 32), 255, np.uint8), np.ones((1, 32, 32), bool), [-1]))
    assert batch.images[0, 0, 14, [0, 9, 16, 22]].tolist() == [0, 1, 0, 1]
    assert torch.equal(batch.images, batch.extra["lungs"]) and not batch.present["lungs"].any()


def test_stored_stages_follow_a_changed_mask(tmp_path, weights_file):
    method, _ = fitted(
        zoo.BackboneMethod,
        tmp_path,
        chests(16, 0),
        chests(8, 1),
        weights_file=weights_file,
        sees="lungs",
        **FAST,
    )
    inputs = chests(2, 2).inputs
    others = masked(inputs.images(), np.ones((2, 32, 32), bool))
    assert not np.allclose(method.predict(inputs).scores, method.predict(others).scores)


def test_regions_and_the_mask_move_with_the_lungs():
    """The first image's lungs fill x 0..16, and go to x 16..24: half as wide, and shifted."""
    images, masks = np.zeros((3, 32, 32), np.uint8), np.zeros((3, 32, 32), bool)
    masks[0, 8:24, :16] = masks[1, 8:24, 16:24] = True
    images[0, 8:16, 8:16], images[1], images[2] = 200, 50, 9
    lesion = np.zeros((1, MASK_SIZE, MASK_SIZE), np.uint8)
    lesion[0, 28:56, 28:56] = 255
    regions = replace(boxed([(0.25, 0.25, 0.5, 0.5)], [], []), mask_rows=np.array([0, -1, -1]), masks=lesion)
    examples = zoo.Examples(masked(images, masks, [0, 1, -1]), np.eye(3, 2, dtype=np.int8), regions)

    swapped = with_other_chests(examples, usable_chests(examples.inputs), share=1)
    expected = np.zeros((32, 32), bool)
    expected[8:16, 20:24] = True
    assert np.array_equal(swapped.inputs.images()[0] > 100, expected)
    assert [np.array_equal(plane > 0.5, expected) for plane in swapped.regions.planes(0, 32)] == [True, True]
    assert np.array_equal(swapped.inputs.extra["lungs"].images()[0] > 0, masks[1])
    assert swapped.inputs.images()[0, 0, 0] == 50 and swapped.regions.marked.tolist() == [True, False, False]
    assert np.array_equal(swapped.inputs.images()[2], images[2])  # It has no mask.
    assert (swapped.inputs.keys == examples.inputs.keys).tolist() == [False, False, True]


def test_the_share_is_swapped_and_stored_stages_give_what_the_network_does(tmp_path, weights_file):
    train = chests(400, 0)
    method, _ = fitted(
        zoo.BackboneMethod, tmp_path, train, chests(8, 1), weights_file=weights_file, epochs=0, **FAST
    )
    torch.manual_seed(0)
    swapped = with_other_chests(train, train.inputs, 0.25)
    assert (swapped.inputs.keys != train.inputs.keys).mean() == pytest.approx(0.25, abs=0.06)
    batch = method.batch(swapped.take(np.arange(16)))
    whole = method.network(method.normalise(batch.images))
    torch.testing.assert_close(method.output(batch), whole, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("changes", [{"swap": 1.5}, {"swap": 0.5, "sees": "outside"}, {"sees": "lung"}])
def test_settings_that_cannot_work_are_refused(changes):
    with pytest.raises(zoo.InputError, match=next(iter(changes))):
        Tiny.check(make(Tiny, TASK, **changes).settings)
