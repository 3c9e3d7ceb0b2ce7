import errno
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zoo
from tests.data.pixels.files import ct_slice, cut_in_half, dicom, noise, picture, quarter_turn
from zoo import Box, Regions, Sample
from zoo.data import cache
from zoo.data.cache import CachedPixels, cache_bytes, prepare

SCRIPT = """
import os, sys
from pathlib import Path
from zoo import Sample
from zoo.data.cache import prepare

if "--die" in sys.argv:  # between writing pixels and their index, with no clean-up, as under kill -9
    calls = iter(range(1000))
    os.fsync = lambda descriptor: next(calls) > 4 and os._exit(9)
files = sorted(Path(sys.argv[1]).iterdir())[int(sys.argv[2]):]
prepare([Sample(file.name, (file,)) for file in files], [16])
assert not {"pydicom", "nibabel", "pandas", "scipy", "torch"} & set(sys.modules)
"""


def sample(*files, regions=None):
    return Sample(files[0].name, files, regions=regions)


def squares(count):
    return np.array([noise(seed, (16, 16)) for seed in range(count)])


def write_squares(folder, count):
    return [sample(picture(folder / f"{seed:03}.png", one)) for seed, one in enumerate(squares(count))]


@pytest.fixture
def samples(tmp_path):
    return write_squares(tmp_path / "data", 6)


@pytest.fixture
def decoded(monkeypatch):
    """The name and sizes of each sample that gets decoded."""
    calls, real = [], cache.resize_image

    def spy(files, sizes, window):
        calls.append((files[0].name, sizes))
        return real(files, sizes, window)

    monkeypatch.setattr(cache, "resize_image", spy)
    return calls


def test_a_worker_needs_only_the_folder(samples, tmp_path):
    folder = prepare(samples, [16]).folder
    shutil.rmtree(tmp_path / "data")
    prepared = CachedPixels(folder)
    assert_array_equal(prepared.inputs(16).images(), squares(6))
    assert prepared.inputs(cache.AUDIT_SIZE).images().shape == (6, 128, 128)
    assert not prepared.inputs(16).scan(0).flags.writeable
    first = {name: column[0] for name, column in prepared.file_properties.items()}
    assert first == {"width": "16", "height": "16", "container": "PNG", "mode": "L", "slices": "1"}


def test_only_what_is_missing_is_decoded(samples, decoded):
    prepare(samples[:5], [16])
    decoded.clear()
    prepare(samples[:5], [16])
    assert_array_equal(prepare(samples[3::-1], [16]).inputs(16).images(), squares(4)[::-1])
    assert decoded == []
    prepare(samples[4:], [16, 32])
    assert sorted(decoded) == [("004.png", [32]), ("005.png", [16, 32, 128])]


def test_a_changed_file_is_noticed_and_earlier_runs_keep_their_pixels(tmp_path):
    path = picture(tmp_path / "a.bmp", squares(2)[0])
    stat, before = path.stat(), prepare([sample(path)], [16])
    picture(path, squares(2)[1])
    # Windows keeps no time of change, so there a restored time of modification would hide it.
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns + (10**9 if os.name == "nt" else 0)))
    assert_array_equal(prepare([sample(path)], [16]).inputs(16).images()[0], squares(2)[1])
    assert_array_equal(before.inputs(16).images()[0], squares(2)[0])


def test_keys_follow_the_pixels_alone(tmp_path):
    same = [
        picture(tmp_path / "a.png", noise(0)),
        picture(tmp_path / "b.tif", noise(0)),
        dicom(tmp_path / "c", noise(0)),
    ]
    others = [picture(tmp_path / "d.png", noise(1)), picture(tmp_path / "e.png", noise(0).reshape(32, 24))]
    keys = prepare([sample(path) for path in same + others], [16]).keys
    assert keys.dtype == np.uint64 and len(set(keys[:3])) == 1 and len(set(keys)) == 3
    assert prepare([sample(same[0])], [40], home=tmp_path / "other").keys == keys[0]


def test_source_keys_tell_slices_apart_whatever_the_window(tmp_path):
    # Both slices are black in the mediastinum window.
    files = [
        ct_slice(tmp_path / "a", -900),
        ct_slice(tmp_path / "b", -800),
        picture(tmp_path / "c", noise(0), format="PNG"),
    ]
    lung, soft = (prepare(list(map(sample, files)), [], window=window) for window in ("lung", "mediastinum"))
    assert soft.keys[0] == soft.keys[1] != lung.keys[1]
    assert_array_equal(lung.source_keys, soft.source_keys)
    assert len(set(soft.source_keys)) == 3 and soft.source_keys[2] == soft.keys[2]


def test_what_dicom_says_was_imaged_is_kept(samples, tmp_path):
    knee = dicom(tmp_path / "a", Modality="DX", BodyPartExamined="KNEE", ViewPosition="LL")
    exams = {name: column.tolist() for name, column in prepare([sample(knee), samples[0]], []).exams.items()}
    assert exams == {"modality": ["DX", ""], "body_part": ["KNEE", ""], "view": ["lateral", ""]}


def test_another_home_gives_the_same_pixels_and_leaves_the_cache_empty(tmp_path, zoo_home):
    large = [sample(dicom(tmp_path / "a", noise(0, (1100, 1601)) * np.uint16(16)))]
    together = prepare(large, [32, 224, 384], home=tmp_path / "together")
    for size in (32, 224, 384):
        alone = prepare(large, [size], home=tmp_path / str(size))
        assert_array_equal(alone.inputs(size).images(), together.inputs(size).images())
    assert not any(zoo_home.iterdir())


@pytest.mark.parametrize("size", [32, 384])
def test_a_large_image_is_stretched_whole_with_no_shift(tmp_path, size):
    y, x = np.mgrid[:1543, :2051]
    ramp = (np.sin(20 * (x + 0.5) / 2051) + np.sin(20 * (y + 0.5) / 1543)) * 60 + 128
    square = prepare([sample(picture(tmp_path / "a.bmp", ramp.round().astype(np.uint8)))], [size]).inputs(
        size
    )
    wave = np.sin(20 * (np.arange(size) + 0.5) / size)
    assert_allclose(square.images()[0, 2:-2, 2:-2], ((wave + wave[:, None]) * 60 + 128)[2:-2, 2:-2], atol=2)


def test_scans_are_stored_as_read_scan_shows_them_in_each_window(tmp_path):
    slices = [ct_slice(tmp_path / "scan" / str(z), z) for z in (-700, -100, 50)]
    frames = dicom(tmp_path / "frames", np.zeros((5, 8, 8), np.int16), Modality="CT")
    scans = [sample(frames), sample(*slices, regions=Regions(mask=tmp_path / "mask.nii"))]
    for window in ("lung", "mediastinum"):
        prepared = prepare(scans, [8], window=window)
        assert_allclose(prepared.inputs(8).scan(1), zoo.read_scan(tmp_path / "scan", window) * 255, atol=0.5)
    assert prepared.inputs(8).lengths.tolist() == [5, 3]
    assert not prepared.regions.annotated.any() and "1 scan(s)" in prepared.notes[0]
    assert cache_bytes([sample(frames), sample(*slices)], [8]) == 8 * (8**2 + 128**2)


def test_every_unreadable_file_is_listed_or_else_skipped(tmp_path):
    good = write_squares(tmp_path, 30)
    bad = [cut_in_half(one.files[0]) for one in good[2:]]
    scan = sample(good[0].files[0], tmp_path / "absent.png", bad[0], good[1].files[0])
    bad_mask = replace(good[0], id="masked", regions=Regions(mask=tmp_path / "mask.png"))
    samples = [scan, *good[:0:-1], bad_mask, good[0]]
    with pytest.raises(zoo.InputError, match=r"(?s)^30 file.*--skip-unreadable") as refusal:
        prepare(samples, [16])
    assert all(
        name in str(refusal.value) for name in ("absent.png", "mask.png", *(path.name for path in bad))
    )

    prepared = prepare(samples, [16], skip_unreadable=True)
    assert prepared.kept.tolist() == [29, 31]
    assert_array_equal(prepared.inputs(16).images(), squares(2)[::-1])
    assert len(prepared.unreadable) == 30
    reasons = {one.reason for one in prepared.unreadable}
    assert reasons == {"unreadable: truncated or damaged", "unreadable: cannot be opened"}
    with pytest.raises(zoo.InputError, match="None is left"):
        prepare([scan], [16], skip_unreadable=True)


def test_a_box_stays_on_its_patch_under_exif_rotation(tmp_path):
    stored = np.zeros((24, 32), np.uint8)
    stored[:8, :16] = 255  # upright, it is the top half of the right third
    path = picture(tmp_path / "a.jpg", stored, exif=quarter_turn())
    prepared = prepare([sample(path, regions=Regions((Box(16, 0, 24, 16),)))], [12])
    assert_array_equal(prepared.inputs(12).images() > 127, prepared.regions.patches(12))
    assert prepared.regions.patches(12).sum() == 24


@pytest.mark.parametrize("orientation", ["R H", "R F", "H L", "F R", "H R"])
def test_regions_turn_with_their_radiograph(tmp_path, orientation):
    stored = np.zeros((24, 32), np.uint8)
    stored[:8, :16] = 255
    path = dicom(tmp_path / "a", stored, PatientOrientation=orientation.split())
    both = [Regions((Box(0, 0, 16, 8),)), Regions(mask=picture(tmp_path / "mask.png", stored))]
    prepared = prepare([sample(path, regions=regions) for regions in both], [12])
    assert_array_equal(prepared.inputs(12).images() > 127, prepared.regions.patches(12))
    assert not prepared.regions.patches(12)[:, :4, :6].all()


def test_boxes_masks_none_there_and_not_annotated(samples, tmp_path):
    half = np.zeros((30, 30), np.uint8)
    half[:, :15] = 1
    speck = np.zeros((3000, 3000), bool)
    speck[0, 0] = True
    regions = [
        Regions((Box(-0.5, 4, 8, 16), Box(0, 0, 4, 4))),
        Regions((Box(100, 50, 400, 100),), frame=(400, 200)),
        Regions(mask=picture(tmp_path / "half.png", half)),
        Regions(mask=picture(tmp_path / "empty.png", 0 * half)),
        Regions(mask=picture(tmp_path / "speck.png", speck)),
        None,
    ]
    found = prepare(
        [replace(one, regions=its) for one, its in zip(samples, regions, strict=True)], []
    ).regions
    assert found.annotated.tolist() == [True] * 5 + [False]
    assert found.marked.tolist() == [True, True, True, False, True, False]
    assert found.boxes[:2].tolist() == [
        [[0, 0.25, 0.5, 1], [0, 0, 0.25, 0.25]],
        [[0.25, 0.25, 1, 0.5], [0] * 4],
    ]
    assert_allclose(found.union(2, 2), [[1, 0], [1, 0]], atol=1e-5)
    assert found.masks.any(axis=(1, 2)).tolist() == [True, True]


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (Box(4, 4, 30, 12), "reaches outside"),
        (Box(8, 8, 4, 12), "no area"),
        (Box(0, 0, np.nan, 4), "no area"),
        (Box(0.1, 0.1, 0.5, 0.5), "fractions"),
    ],
)
def test_a_box_that_does_not_fit_is_refused(samples, box, message):
    with pytest.raises(zoo.InputError, match=rf"000\.png \(16 x 16\).*{message}"):
        prepare([replace(samples[0], regions=Regions((box,)))], [])


def test_a_mask_that_is_turned_is_refused(tmp_path):
    regions = Regions(mask=picture(tmp_path / "mask.png", noise(0).T))
    with pytest.raises(zoo.InputError, match="the image is 32 x 24, its mask 24 x 32"):
        prepare([sample(picture(tmp_path / "a.png", noise(0)), regions=regions)], [])


def test_every_core_decodes_at_once(samples, monkeypatch):
    together, real = threading.Barrier(3, timeout=30), cache.resize_image

    def meet(*arguments, window):
        together.wait()
        return real(*arguments, window)

    monkeypatch.setattr(os, "process_cpu_count", lambda: 3)
    monkeypatch.setattr(cache, "resize_image", meet)
    assert_array_equal(prepare(samples, [16]).inputs(16).images(), squares(6))


def test_memory_does_not_grow_with_the_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    peaks = []
    for count in (130, 520):
        samples = write_squares(tmp_path / str(count), count)
        tracemalloc.start()
        prepare(samples, [224])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def script(folder, *arguments):
    """Run a user's script that has no main guard."""
    command = [sys.executable, "-c", SCRIPT, str(folder), *arguments]
    return subprocess.run(command, check=False).returncode


def test_a_killed_run_is_carried_on(tmp_path, decoded):
    samples = write_squares(tmp_path, 400)
    assert script(tmp_path, "0", "--die") == 9
    assert_array_equal(prepare(samples, [16]).inputs(16).images(), squares(400))
    assert 0 < sum(16 in sizes for _, sizes in decoded) < 400


def test_runs_at_once_share_one_cache(tmp_path, decoded):
    samples = write_squares(tmp_path, 300)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda first: script(tmp_path, first), ["0", "0", "100"])) == [0, 0, 0]
    assert_array_equal(prepare(samples, [16]).inputs(16).images(), squares(300))
    assert decoded == []


def test_a_full_disk_is_explained_and_harms_nothing(samples, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    prepare(samples[:2], [16])
    with monkeypatch.context() as patch, pytest.raises(zoo.InputError, match=r"No space left.*ZOO_HOME"):
        patch.setattr(os, "fsync", full)
        prepare(samples[::-1], [16])
    assert_array_equal(prepare(samples, [16]).inputs(16).images(), squares(6))


def zero_some(path):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle:] = bytes(len(content) - middle)
    path.write_bytes(content)


def empty(path):
    path.write_bytes(b"")


@pytest.mark.parametrize("name", ["16.u8", "16.index", "112.u8", "key.npy", "starts-16.npy", "masks.npy"])
@pytest.mark.parametrize("harm", [cut_in_half, os.remove, zero_some, empty])
def test_a_damaged_cache_file_is_made_again(samples, zoo_home, name, harm):
    samples[1] = replace(samples[1], regions=Regions(mask=samples[0].files[0]))
    before = prepare(samples, [16])
    keys, masks = before.keys, np.load(before.folder / "masks.npy")
    harm(next(zoo_home.rglob(name)))
    after = prepare(samples, [16])
    assert_array_equal(after.inputs(16).images(), squares(6))
    assert_array_equal(after.keys, keys)
    assert_array_equal(after.regions.masks, masks)


def test_any_changed_byte_costs_one_sample_once(samples, zoo_home, decoded):
    prepare(samples, [16])
    files, rng = sorted(zoo_home.rglob("16.[ui]*")), np.random.default_rng(0)
    clean = [file.read_bytes() for file in files]
    for turn in range(40):
        contents = list(map(bytearray, clean))
        contents[turn % 2][rng.integers(len(contents[turn % 2]))] ^= 1 << int(rng.integers(8))
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        decoded.clear()
        for _ in range(2):
            assert_array_equal(prepare(samples, [16]).inputs(16).images(), squares(6))
        assert len(decoded) == 1


def test_an_error_leaves_nothing_mapped_in_a_temporary_home(samples):
    maps = []

    def predict(home):
        inputs = prepare(samples, [16], home=home).inputs(16)
        maps.append(weakref.ref(inputs.scan(0).base))
        raise ValueError("the real error")

    with pytest.raises(ValueError, match="the real error") as caught, cache.temporary_home() as home:
        predict(home)
    assert caught.traceback and maps[0]() is None and not home.exists()
