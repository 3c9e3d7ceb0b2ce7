import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zoo
from tests.data.pixels.files import chest_ct, noise
from zoo.data.lungs import are_plausible, find_lungs
from zoo.data.lungs.network import WEIGHTS, lung_logits
from zoo.data.phantoms import write_phantoms

Y, X = np.mgrid[-1:1:128j, -1:1:128j]
CT_LUNGS = np.hypot(abs(X) - 0.42, Y) < 0.3


def dice(found, truth):
    return 2 * (found & truth).sum((-2, -1)) / (found.sum((-2, -1)) + truth.sum((-2, -1)))


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    folder = write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=3, lung_masks=True).parent
    images, masks = (
        np.stack([*map(zoo.read_image, sorted(folder.glob(f"{name}/*")))]) for name in ("images", "lungs")
    )
    return images, masks > 0


def test_numpy_computes_what_torch_trained():
    import torch

    from benchmark.train_lung_finder import LungFinder, logits_of

    torch.manual_seed(0)
    network, images = LungFinder(), noise(0, (3, 128, 128))
    inputs = torch.from_numpy(images)[:, None] / 255
    with torch.no_grad():
        for _ in range(20):  # which gives the batch normalisations something to fold in
            logits_of(network, inputs)
        expected = logits_of(network.eval(), inputs)[:, 0].numpy()
    assert expected.std() > 0.05
    assert_allclose(lung_logits(images, network.for_numpy()), expected, atol=1e-4)


def test_the_weights_are_small_and_need_no_torch():
    assert WEIGHTS.stat().st_size < 1_000_000
    script = (
        "import sys, numpy; from zoo.data.lungs import find_lungs;"
        "find_lungs(numpy.eye(64)); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("ct", [None, False])
def test_the_phantoms_lungs_are_found(phantoms, ct):
    images, masks = phantoms
    # These masks include the lungs' soft rim and what the heart hides.
    assert dice(find_lungs(images, ct), masks).mean() > 0.8


def test_a_mask_depends_on_neither_the_batch_nor_the_type_nor_padding(phantoms):
    images, _ = phantoms
    together = find_lungs(images, ct=False)
    assert_array_equal(find_lungs(np.rint(images[2] * 255).astype(np.uint8), ct=False), together[2])
    wide = find_lungs(np.pad(images[2], ((0, 30), (90, 0)), constant_values=1), ct=False)
    assert wide.shape == (158, 218) and dice(wide, np.pad(together[2], ((0, 30), (90, 0)))) > 0.93


@pytest.mark.parametrize(("low", "width"), [(-1350, 1500), (-125, 350)], ids=["lung", "mediastinum"])
def test_ct_keeps_consolidation_and_leaves_out_the_trachea_and_the_air_around(low, width):
    units = chest_ct(side=128)
    solid = (np.hypot(X - 0.5, Y) < 0.1) | (CT_LUNGS & (np.hypot(X + 0.66, Y) < 0.1))  # one touches the wall
    trachea = np.hypot(X, Y + 0.3) < 0.06
    units[solid], units[trachea] = 40, -1000
    found = find_lungs(((units - low) / width).clip(0, 1))
    assert dice(found, CT_LUNGS) > 0.95 and found[solid].mean() > 0.85 and not found[trachea].any()


def test_what_shows_no_lungs_gives_no_plausible_mask():
    blanks = np.stack([np.zeros((64, 64), np.uint8), np.full((64, 64), 200, np.uint8)])
    assert not find_lungs(blanks).any()
    assert not are_plausible(find_lungs(noise(0, (5, 128, 128)))).any()


@pytest.mark.parametrize("pixels", [noise(0, (32, 32, 3)), noise(0) * 1.0, noise(0).astype(int), noise(0)[0]])
def test_other_arrays_are_refused(pixels):
    with pytest.raises(zoo.InputError, match="grey images"):
        find_lungs(pixels)


def test_plausible_shapes():
    wrong = [
        np.zeros_like(CT_LUNGS),
        np.ones_like(CT_LUNGS),
        CT_LUNGS & (X < 0),
        np.hypot(X, Y) < 0.5,
        CT_LUNGS.T,
        np.hypot(abs(X) - 0.2, Y) < 0.1,
        noise(0, (128, 128)) < 60,
    ]
    assert are_plausible(np.stack([CT_LUNGS, *wrong])).tolist() == [True] + [False] * len(wrong)


@pytest.mark.real_data
def test_real_radiographs_upright_and_inverted(real_data):
    files = sorted((real_data / "covid-qu-ex/Val").glob("*/images/*"))[::3]
    images = np.stack([zoo.read_image(file) for file in files])
    masks = np.stack([zoo.read_image(file.parent.with_name("lung masks") / file.name) > 0 for file in files])
    assert are_plausible(masks).all()
    assert dice(find_lungs(images), masks).mean() > 0.955
    assert dice(find_lungs(1 - images), masks).mean() > 0.945
