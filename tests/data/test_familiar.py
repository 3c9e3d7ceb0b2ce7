import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib import get_data_path
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_images

from tests.data.copies.planting import write_data
from tests.data.pixels.files import dicom
from zoo import Sample
from zoo.data.cache import prepare
from zoo.data.familiar import FEWEST_IMAGES, summarise, unfamiliar
from zoo.data.phantoms import write_phantom_scans, write_phantoms


def prepared_of(files):
    return prepare([Sample(str(file), (file,)) for file in files], [])


def summary_of(prepared):
    """As a saved model has it."""
    return json.loads(json.dumps(summarise(prepared, np.arange(len(prepared.keys))), allow_nan=False))


def opened(files):
    images = []
    for file in files:
        with Image.open(file) as image:
            images.append(image.convert("L"))
    return images


def photographs(count):
    """Parts of the three that come with scikit-learn and matplotlib."""
    random = np.random.default_rng(1)
    whole = opened([*load_sample_images().filenames, Path(get_data_path(), "sample_data/grace_hopper.jpg")])
    boxes = np.hstack([random.uniform(0, 0.3, (count, 2)), random.uniform(0.7, 1, (count, 2))])
    return [whole[at % 3].crop(tuple(box * np.tile(whole[at % 3].size, 2))) for at, box in enumerate(boxes)]


def noise(blur, seed=0):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=(256, 256)), blur)
    return Image.fromarray((128 + 40 * values / values.std()).clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def radiographs(tmp_path_factory):
    return sorted(write_phantoms(tmp_path_factory.mktemp("chests"), patients=60).parent.glob("images/*"))


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folders = sorted(
        write_phantom_scans(tmp_path_factory.mktemp("scans"), patients=36).parent.glob("scans/*")
    )
    slices = [sorted(folder.iterdir(), key=lambda file: int(file.stem)) for folder in folders]
    return [Sample(str(files[0]), tuple(files)) for files in slices]


@pytest.fixture
def summary(radiographs):
    return summary_of(prepared_of(radiographs[:140]))


def test_other_patients_of_the_same_kind_are_familiar(summary, radiographs):
    assert sum(map(bool, unfamiliar(summary, prepared_of(radiographs[140:])))) <= 1


def test_each_stranger_gets_its_reason(summary, radiographs, scans, tmp_path):
    (chest,) = opened(radiographs[-1:])
    strangers = [
        (Image.new("L", (128, 128)), "blank"),
        (noise(0), "noise"),
        (ImageOps.invert(chest), "looks inverted,"),
        (chest.rotate(90), "looks turned by a quarter"),
        (chest.rotate(180), "upside down"),
        (ImageOps.invert(chest).rotate(270), "inverted and turned"),
        (chest.resize((20, 20)), "At 20 px"),
        (chest.resize((1, 1)), "At 1 px"),
        *((image, "another kind") for image in [*photographs(3), *opened(scans[0].files[6:7])]),
    ]
    _, prepared = write_data(tmp_path, [image for image, _ in strangers])
    notes = unfamiliar(summary, prepared)
    for note, (_, reason) in zip(notes, strangers, strict=True):
        assert reason in note
    assert unfamiliar(summary, prepared, np.array([3, 0])) == [notes[3], notes[0]]
    assert unfamiliar({**summary, "version": 0}, prepared) == [""] * len(notes)


def test_headers_tell_what_pixels_do_not(radiographs, tmp_path):
    def written(name, images, **tags):
        return [
            dicom(tmp_path / f"{name}{at}.dcm", np.asarray(each), **tags) for at, each in enumerate(images)
        ]

    images = opened(radiographs[:110])
    summary = summary_of(prepared_of(written("train", images, BodyPartExamined="MARKER")))
    assert "MARKER" not in json.dumps(summary).upper()
    cases = [
        ({"Modality": "DX", "BodyPartExamined": "TORAX"}, ""),
        ({"Modality": "CT"}, "says CT, and the model was trained on X-ray"),
        ({"BodyPartExamined": "KNEE"}, "says knee"),
        ({"ViewPosition": "LL"}, "lateral"),
    ]
    files = [written(f"case{at}", images[:1], **tags)[0] for at, (tags, _) in enumerate(cases)]
    for note, (_, reason) in zip(unfamiliar(summary, prepared_of(files)), cases, strict=True):
        assert reason in note
        assert bool(note) == bool(reason)
    knees = summary_of(prepared_of(written("knee", images, BodyPartExamined="KNEE", ViewPosition="LL")))
    assert unfamiliar(knees, prepared_of(files[2:])) == ["", ""]


def test_a_model_of_scans_knows_scans(scans, radiographs):
    summary = summary_of(prepare(scans[:28], []))
    assert unfamiliar(summary, prepare(scans[28:], [])) == [""] * 8
    assert all(unfamiliar(summary, prepared_of(radiographs[:10])))


def test_too_few_different_images_get_no_summary(radiographs):
    assert summary_of(prepared_of(radiographs[: FEWEST_IMAGES - 1] * 2)) is None


@pytest.mark.real_data
def test_a_model_of_real_radiographs(real_data, tmp_path):
    train, test = (sorted(real_data.glob(f"covid-qu-ex/{part}/*/images/*.png")) for part in ("Train", "Test"))
    summary, own = summary_of(prepared_of(train)), opened(test)

    def held_back(name, prepared):
        share = np.mean([bool(note) for note in unfamiliar(summary, prepared)])
        print(f"{name}: {share:.1%} of {len(prepared.keys)}")
        return share

    made = {
        "photographs": photographs(100),
        "noise": [noise(blur, seed) for blur in (0, 1, 3, 8, 20) for seed in range(20)],
        "inverted": list(map(ImageOps.invert, own)),
        "turned": [image.rotate(90 + 180 * (at % 2)) for at, image in enumerate(own)],
    }
    shares = [held_back(name, write_data(tmp_path / name, images)[1]) for name, images in made.items()]
    for pattern in ("covid-ct/Images-processed/*/*", "ct-pool/*.jpg"):  # Tuning saw the other half.
        shares.append(held_back(pattern, prepared_of(sorted(real_data.glob(pattern))[1::2])))
    others = [*real_data.glob("nih/images/*.png"), *real_data.glob("siim/train/**/*.jpg")]
    of_own, of_others = held_back("own", prepared_of(test)), held_back("nih and siim", prepared_of(others))
    assert min(shares) >= 0.95
    assert of_own <= 0.01
    assert of_others <= 0.1
