import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.data.copies.planting import AUGMENTATIONS, CHANGES, chest, crop, jpeg, near_copy, write_data
from zoo import Sample
from zoo.data import copies
from zoo.data.cache import prepare
from zoo.data.copies import Copies, find_copies, find_copies_between, with_named_copies
from zoo.data.copies.candidates import SHORTLIST, Describer, nearest
from zoo.data.copies.confirm import COARSE
from zoo.data.grouping import join
from zoo.data.phantoms import write_phantoms
from zoo.storage.files import private_cache


def pairs(found):
    return set(zip(found.first.tolist(), found.second.tolist(), strict=True))


def pairs_in(folder, images):
    return pairs(find_copies(write_data(folder, images)[1]))


def test_each_kind_of_copy_is_found_and_look_alikes_are_not(tmp_path):
    random = np.random.default_rng(0)
    originals = [chest(seed, 256) for seed in range(30)]
    planted = [change(image, random) for change, image in zip(CHANGES, originals, strict=False)]
    planted += [near_copy(image, random) for image in originals[6:20]]
    assert pairs_in(tmp_path, originals + planted) == {(number, 30 + number) for number in range(20)}


@pytest.mark.parametrize("count", [1, 2])
def test_the_smallest_data_sets(tmp_path, count):
    images = [chest(0), crop(chest(0), np.random.default_rng(0))]
    assert len(pairs_in(tmp_path, images[:count])) == count - 1


def test_many_copies_of_one_image_make_one_group(tmp_path):
    random = np.random.default_rng(1)
    images = [near_copy(chest(number % 2, 256), random) for number in range(40)]
    found = find_copies(write_data(tmp_path, images)[1])
    assert join(40, found.first, found.second).tolist() == [0, 1] * 20


def test_file_order_changes_nothing(tmp_path):
    random = np.random.default_rng(2)
    images = [near_copy(chest(number % 3, 256), random) for number in range(30)]
    backwards = pairs_in(tmp_path / "b", images[::-1])
    assert pairs_in(tmp_path / "a", images) == {(29 - second, 29 - first) for first, second in backwards}


def test_blank_images_are_copies_of_nothing(tmp_path):
    images = [Image.new("L", (64, 64), grey) for grey in (0, 0, 255)] + [chest(0), chest(0)]
    found = find_copies(write_data(tmp_path, images)[1])
    assert pairs(found) == {(3, 4)}
    assert found.blank.tolist() == [0, 1, 2]


def test_tiny_images_count_only_as_exact_copies(tmp_path):
    images = [chest(seed).resize((8, 8)) for seed in (0, 1, 2, 3, 0)]
    assert pairs_in(tmp_path, images) == {(0, 4)}


def test_a_trimmed_and_reencoded_scan_is_a_copy(tmp_path):
    random = np.random.default_rng(3)
    scans = [[chest(10 * scan + position) for position in range(9)] for scan in range(4)]
    scans.append([jpeg(image, random) for image in scans[1][:3]])
    assert pairs_in(tmp_path, scans) == {(1, 4)}


def test_a_slice_of_a_scan_is_found_from_either_side(tmp_path):
    scans = [[chest(10 * scan + position) for position in range(5)] for scan in range(3)]
    _, of_scans = write_data(tmp_path / "scans", scans)
    _, of_images = write_data(tmp_path / "images", [chest(99), jpeg(scans[2][0], np.random.default_rng(4))])
    assert pairs(find_copies_between(of_scans, of_images)) == {(2, 1)}
    assert pairs(find_copies_between(of_images, of_scans)) == {(1, 2)}


def test_a_second_run_searches_nothing_even_at_other_sizes(tmp_path, monkeypatch):
    dataset, prepared = write_data(tmp_path, [chest(0), chest(1), crop(chest(0), np.random.default_rng(0))])
    assert pairs(find_copies(prepared)) == {(0, 2)}
    monkeypatch.delattr(copies, "near_copies")
    assert pairs(find_copies(prepare(dataset.samples, [48]))) == {(0, 2)}


def test_blocked_search_finds_what_the_plain_one_ranks_first():
    vectors = np.random.default_rng(5).normal(size=(700, 2, 16)).astype(np.float32)
    barred = np.column_stack([np.arange(700), np.full(700, 700)])
    matches, similarities = nearest(vectors, vectors, barred, lambda *_: None)
    plain = vectors[:, 0] @ vectors[:, 0].T + abs(vectors[:, 1] @ vectors[:, 1].T)
    for row in (1, 100, 255, 256, 699):
        allowed = similarities[row] > -np.inf
        assert (matches[row, allowed] < row).all()
        assert plain[row, :row].argmax() in matches[row, allowed]
        np.testing.assert_allclose(similarities[row, allowed], plain[row, matches[row, allowed]], atol=1e-4)
    assert len(set(matches[699])) == SHORTLIST


def test_augmented_copies_are_found_singly_and_in_combination(tmp_path):
    random = np.random.default_rng(6)
    originals = [chest(seed, 256) for seed in range(50)]
    planted = [change(image, random) for change, image in zip(AUGMENTATIONS, originals, strict=False)]
    planted += [near_copy(image, random, AUGMENTATIONS) for image in originals[len(planted) : 40]]
    found, right = pairs_in(tmp_path, originals + planted), [(number, 50 + number) for number in range(40)]
    assert set(right[: len(AUGMENTATIONS)]) <= found <= set(right)
    assert len(found) >= 38


def test_copies_turned_either_way_meet_without_their_original(tmp_path):
    images = [
        chest(seed, 256).rotate(angle, Image.Resampling.BILINEAR)
        for seed in range(8)
        for angle in (-20, 3, 20)
    ]
    found = find_copies(write_data(tmp_path, images)[1])
    assert join(24, found.first, found.second).tolist() == np.repeat(range(8), 3).tolist()


def test_augmented_copies_are_found_between_data_sets(tmp_path):
    random = np.random.default_rng(7)
    originals = [chest(seed, 256) for seed in range(12)]
    others = [change(image, random) for change, image in zip(AUGMENTATIONS, originals, strict=True)]
    _, ours = write_data(tmp_path / "ours", originals)
    _, theirs = write_data(tmp_path / "theirs", [*others, chest(99, 256)])
    assert pairs(find_copies_between(ours, theirs)) == {(number, number) for number in range(12)}


def test_names_tell_copies_that_pixels_do_not():
    one, two = "0123456789abcdef" * 2, "A1b2C3d4E5f6G7h8I9j0"
    files = [
        ("a", f"train/case.1_jpg.rf.{one}.jpg"),
        ("a", f"valid/case.1_jpg.rf.{two}.jpg"),
        ("a", "raw/case.1.jpg"),
        ("b", f"train/b/case.1_jpg.rf.{two}.jpg"),  # Each class may count its files from 1.
        ("a", f"train/case.1_png.rf.{one}.jpg"),
        ("a", "p1/view.jpg"),
        ("a", "p2/view.jpg"),
        *(("a", f"train/image_jpg.rf.{number:032x}.jpg") for number in range(60)),
    ]
    samples = [Sample(name, (Path(name),), frozenset(label)) for label, name in files]
    by_pixels = Copies(np.array([0]), np.array([1]), np.array([0.5]), np.zeros(0, int))
    found = with_named_copies(by_pixels, samples)
    assert (pairs(found), found.likeness.tolist()) == ({(0, 1), (0, 2)}, [0.5, 0])


def test_a_damaged_result_is_searched_again(tmp_path):
    _, prepared = write_data(tmp_path, [chest(0), chest(1), chest(0).rotate(90)])
    find_copies(prepared)
    for file in private_cache("copies").glob("*/copies.npz"):
        file.write_bytes(b"")
    assert pairs(find_copies(prepared)) == {(0, 2)}


def test_copies_turned_alike_are_nearer_to_their_originals_than_to_each_other(tmp_path):
    files = sorted(write_phantoms(tmp_path, patients=200).parent.glob("images/*"))
    originals = np.stack([np.asarray(Image.open(io.BytesIO(file.read_bytes()))) for file in files])
    turned = [Image.fromarray(each).rotate(15, Image.Resampling.BILINEAR) for each in originals[:60]]
    images = np.concatenate([turned, originals])
    thumbnails = COARSE.thumbnails(images, np.tile(np.eye(3), (len(images), 1, 1)))
    _, vectors = Describer.learn(thumbnails).describe(thumbnails)
    itself = np.column_stack([np.arange(60), np.arange(60) + 1])
    matches, similarities = nearest(vectors[:60], vectors, itself, lambda *_: None)
    assert (matches[np.arange(60), similarities.argmax(axis=1)] == np.arange(60, 120)).mean() >= 0.9
