from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import zoo
from tests.data.pixels.files import chest_ct, ct_slice, cut_in_half, dicom, noise, picture
from zoo.data.cache import CachedPixels, prepare
from zoo.data.lungs import find_lungs, lung_masks, stored
from zoo.data.phantoms import write_phantoms


@pytest.fixture
def samples(tmp_path):
    files = sorted((write_phantoms(tmp_path, patients=3, lung_masks=True).parent / "images").iterdir())
    return [zoo.Sample(file.name, (file,)) for file in files[:6]]


@pytest.fixture
def found(monkeypatch):
    """The `ct` of each image whose lungs are looked for."""
    calls, real = [], stored.lung_map
    monkeypatch.setattr(stored, "lung_map", lambda square, ct: calls.append(ct) or real(square, ct))
    return calls


def test_masks_are_made_once_and_only_when_asked_for(samples, found):
    pixels = CachedPixels(prepare(samples, [16]).folder)
    assert not found
    some = lung_masks(pixels, [4, 1, 4])
    assert len(found) == 2 and some.plausible.all() and not some.given.any()
    assert_array_equal(some.at(128), find_lungs(pixels.inputs(128).images([4, 1, 4])))
    assert lung_masks(prepare(samples[::-1], [32])).at(32, [0, 1]).shape == (2, 32, 32)
    assert len(found) == 6 and lung_masks(pixels, []).at(8).shape == (0, 8, 8)


def test_damaged_masks_are_made_again(samples, zoo_home):
    pixels = prepare(samples, [])
    before = lung_masks(pixels).at(128)
    with next(zoo_home.rglob("lungs/128.u8")).open("r+b") as file:
        file.write(bytes(30_000))
    assert_array_equal(lung_masks(pixels).at(128), before)


def test_the_data_s_own_mask_is_used_and_turns_with_its_radiograph(tmp_path, found):
    mask = np.zeros((12, 16), bool)
    mask[:6, :4] = True
    own = picture(tmp_path / "mask.png", mask)
    files = [dicom(tmp_path / "a"), dicom(tmp_path / "b", PatientOrientation=["R", "H"])]
    pixels = prepare([zoo.Sample(file.name, (file,), lungs=own) for file in files], [])
    masks = lung_masks(pixels)
    assert masks.given.all() and not found and not masks.plausible.any()
    assert [np.argwhere(one).tolist() for one in masks.at(4)] == [[[0, 0], [1, 0]], [[2, 3], [3, 3]]]
    assert not lung_masks(pixels, find_all=True).given.any() and found == [False, False]


def test_a_bad_mask_is_named_every_time_or_else_empty(samples, tmp_path):
    samples[0] = replace(samples[0], lungs=cut_in_half(picture(tmp_path / "cut.png", noise(0, (64, 64)))))
    samples[1] = zoo.Sample("a", (dicom(tmp_path / "a"),), lungs=picture(tmp_path / "turned.png", noise(0).T))
    pixels = prepare(samples[:3], [])
    assert lung_masks(pixels, skip_unreadable=True).plausible.tolist() == [False, False, True]
    with pytest.raises(zoo.InputError, match=r"(?s)cut\.png: truncated.*turned\.png: differs in shape"):
        lung_masks(pixels)


def test_a_scan_has_a_mask_for_each_slice(tmp_path, found):
    slices = [ct_slice(tmp_path / f"{z}", z, chest_ct(z, 64) if z else None) for z in range(3)]
    masks = lung_masks(prepare([zoo.Sample("scan", tuple(slices))], []))
    assert masks.of_scan(32, 0).any(axis=(1, 2)).tolist() == [False, True, True]
    assert masks.plausible.all() and found == [True] * 3
