import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from torch.overrides import TorchFunctionMode

import zoo
from tests.training.builders import inputs_of, make
from zoo_pvt_cov19d import augment
from zoo_pvt_cov19d.extensions import AnyTaskPVT, vote_on_classes
from zoo_pvt_cov19d.method import PVTCov19D
from zoo_pvt_cov19d.voting import draw_slices, vote_on_signs


def test_slices_are_normally_distributed_over_the_central_half():
    """For 100 slices the window starts at 25 and is 52 wide: mean 25.5, sigma 52 / sqrt(12)."""
    rng = np.random.default_rng(0)
    drawn = np.array([draw_slices(100, rng) for _ in range(6000)])
    expected = np.zeros(100)
    expected[25:78] = np.diff(norm(25.5, 52 / 12**0.5).cdf([-1.5, *np.arange(0.5, 53)]))
    expected[50] += 1 - expected.sum()
    assert (drawn[:, -1] == 50).all()
    assert np.bincount(drawn[:, :7].ravel(), minlength=100) / 42000 == pytest.approx(expected, abs=0.004)


@given(st.integers(1, 40), st.sampled_from(["normal", "uniform"]))
def test_a_scan_of_any_length_gives_eight_of_its_slices(length, sampling):
    drawn = draw_slices(length, np.random.default_rng(length), sampling)
    assert len(drawn) == 8 and drawn.min() >= 0 and drawn.max() < length


@pytest.mark.parametrize(("positive_votes", "strict", "lenient"), [(4, 0, 0), (5, 0, 1), (6, 1, 1)])
def test_more_than_half_of_the_votes_decide(positive_votes, strict, lenient):
    # A vote is the sign of its mean, whatever most of its slices say, and its size does not count.
    votes = [[-1] * 7 + [8]] * positive_votes + [[1] * 7 + [-90]] * (10 - positive_votes)
    outputs = np.array(votes)[None, :, :, None]
    assert (vote_on_signs(outputs, False).item(), vote_on_signs(outputs, True).item()) == (strict, lenient)


def test_among_more_classes_a_tie_goes_to_the_higher_mean():
    votes = [[1, 0, 0.9], [1, 0, 0.9], [0, 1.5, 0.9], [0, 1.5, 0.9]]
    assert vote_on_classes(np.array(votes)[None, :, None]).tolist() == [[False, True, False]]


def test_a_step_is_one_scan_of_each_class_until_the_smaller_runs_out():
    labels = np.eye(2, dtype=np.int8)[[0, 0, 0, 0, 1, 1]]
    scans = zoo.Examples(
        inputs_of(np.zeros((60, 2, 2), np.uint8), [10] * 6), labels, zoo.RegionSet.unannotated(6)
    )
    steps = make(PVTCov19D, batch_size=16).batches(scans, np.random.default_rng(0))
    assert [step.labels[:, 1].tolist() for step in steps] == [[0] * 8 + [1] * 8] * 2


@pytest.mark.parametrize("classes", [("covid", "non-covid"), ("non-covid", "covid")])
def test_the_loss_adds_the_two_scans_errors_from_plus_and_minus_one(classes):
    method = make(PVTCov19D, zoo.Task(classes, lesion_classes=("covid",)))
    labels = torch.eye(2)[[classes.index("covid")] * 2 + [classes.index("non-covid")] * 2]
    loss = method.loss(torch.tensor([[1.0], [0], [1], [-1]]), zoo.Batch(labels, labels))
    assert loss.item() == pytest.approx((0 + 1) / 2 + (4 + 0) / 2)


@pytest.mark.parametrize(
    ("task", "outputs", "decisions"),
    [
        (zoo.Task(("covid", "non-covid"), lesion_classes=("covid",)), [1, -1], [True, False]),
        (zoo.Task(("non-covid", "covid"), lesion_classes=("covid",)), [1, -1], [True, False]),
        (zoo.Task(("a", "b", "c")), [1, 2, -1], [False, True, False]),
        (zoo.Task(("a", "b", "c"), multilabel=True), [1, 2, -1], [True, True, False]),
    ],
)
def test_each_kind_of_task_has_its_vote(task, outputs, decisions):
    assert make(AnyTaskPVT, task).decide(np.tile(outputs, (1, 10, 8, 1))).tolist() == [decisions]


every_augmentation = pytest.mark.parametrize(
    "step", dict.fromkeys(step for _, options in augment.STEPS for step in options), ids=lambda f: f.__name__
)


@every_augmentation
def test_no_augmentation_makes_a_tensor_on_the_host(step):
    """Each would have to be copied to the GPU, which waits for it. Single random numbers are only read."""

    class OnlyOnDevice(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            assert function not in (torch.tensor, torch.Tensor.new_tensor)
            result = function(*args, **kwargs or {})
            assert not isinstance(result, torch.Tensor) or result.is_meta or result.ndim == 0
            return result

    image = torch.empty(1, 1, 32, 32, device="meta")
    with OnlyOnDevice():
        assert step(image).is_meta


def test_the_kernels_by_hand(monkeypatch):
    point = torch.zeros(1, 1, 9, 9)
    point[..., 4, 4] = 1
    monkeypatch.setattr(augment, "uniform", lambda low, high: 0.5)
    assert augment.motion_blur(point)[0, 0, 4].tolist() == pytest.approx([0, 0, *[0.2] * 5, 0, 0])
    # Half of the image, and half of the mirrored kernel.
    expected = [[0.75, 0.25, 0], [0.25, 1, -0.25], [0, -0.25, -0.75]]
    assert augment.emboss(point)[0, 0, 3:6, 3:6].tolist() == expected


@every_augmentation
def test_each_augmentation_changes_a_slice_and_keeps_its_shape(step):
    torch.manual_seed(1)
    image = 0.3 + 0.4 * torch.rand(1, 1, 32, 32)
    changed = step(image)
    assert changed.shape == image.shape and changed.isfinite().all() and not torch.allclose(changed, image)


def test_clahe_by_hand():
    """Each tile has two levels. Each is clipped to 2/256, and the other 252/256 is spread evenly."""
    image = torch.tensor([[100.0, 101], [101, 100]]).repeat(8, 8)[None, None] / 255
    even = 252 / 256 / 256
    expected = [101 * even + 2 / 256, 102 * even + 4 / 256]
    assert augment.clahe(image)[0, 0, 0, :2].tolist() == pytest.approx(expected, abs=1e-4)
