import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import zoo
from tests.training.builders import Tiny, fitted, make, spots
from zoo.training import resident
from zoo.training.devices import usable_devices
from zoo.training.graphs import Graphed
from zoo_covt.network import COVT
from zoo_cs230.networks import CS230
from zoo_dino_heads.method import DinoHeads
from zoo_mvc.method import MVC
from zoo_pvt_cov19d.method import PVTCov19D

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
METHODS = [
    (Tiny, {"augment": "crop", "mixup": 0.8}),
    (MVC, {"backbone": "test_vit", "unmarked_weight": 0.5}),
    (COVT, {"backbone": "test_vit"}),
    (CS230, {}),
    (DinoHeads, {"backbone": "test_vit"}),
    (PVTCov19D, {"backbone": "pvt_v2_b0", "augment": "pvt"}),
]


@pytest.mark.parametrize(("kind", "settings"), METHODS)
def test_a_step_stays_on_its_device_and_never_reads_from_it(kind, settings):
    """Meta tensors hold no values, so a host sync or a stray CPU tensor raises."""
    torch.manual_seed(0)
    method = make(kind, device="meta", **settings)
    method._adopt(method.build(None))
    method.training_mode()
    loss = method.training_loss(spots(32))
    loss.backward()
    assert loss.device.type == "meta"
    assert {each.grad.device.type for each in method.network.parameters() if each.grad is not None} == {
        "meta"
    }


def test_an_absent_device_is_refused():
    with pytest.raises(zoo.InputError, match=r"no device 'cuda:99'.*cpu"):
        usable_devices("cuda:99")


@pytest.mark.parametrize("augment", ["none", "flip"])
@pytest.mark.parametrize("frozen", [False, True])
def test_resident_data_changes_no_prediction(tmp_path, frozen, augment):
    save_file(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "weights.safetensors")
    settings = {"backbone": "test_resnet", "weights_file": weights, "freeze": frozen, "augment": augment}
    streamed, kept = (
        fitted(zoo.BackboneMethod, tmp_path / str(on), resident=on, **settings)[0].predict(
            spots(8, seed=2).inputs
        )
        for on in (False, True)
    )
    assert np.array_equal(streamed.scores, kept.scores)


@pytest.mark.parametrize(("free", "streamed"), [(4 * 12 * 32 * 32, 0), (4 * 12 * 32 * 32 - 1, 1)])
def test_data_stays_on_the_device_only_if_it_fits(monkeypatch, free, streamed):
    monkeypatch.setattr(resident, "free_bytes", lambda device: free)
    train, val, calls = spots(8).inputs, spots(4, seed=1).inputs, []
    pixels = resident.Resident(lambda inputs: calls.append(inputs) or torch.tensor(inputs.images()), "cpu")
    pixels.keep([train, val])
    calls.clear()
    assert np.array_equal(pixels(val.take(np.array([3, 0]))), val.images()[[3, 0]])
    assert len(calls) == streamed


def test_a_capture_leaves_no_trace_and_serves_only_its_own_shape(monkeypatch):
    replayed = []

    def rehearse(module, sample, **options):
        module(*sample)
        return lambda value: replayed.append(len(value)) or module(value)

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", rehearse)
    network = torch.nn.BatchNorm1d(3)
    graphed = Graphed(network, [network])
    for size in (4, 2, 4):
        graphed(torch.rand(size, 3))
    assert (replayed, network.num_batches_tracked) == ([4, 4], 3)


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_graphs_and_resident_data_train_as_the_plain_path_does(tmp_path, precision):
    settings = {"backbone": "test_resnet", "device": "cuda:0", "precision": precision, "optimiser": "sgd"}
    plain, quick = (
        fitted(
            zoo.BackboneMethod, tmp_path / str(on), spots(28), resident=on, graphs=on, lr=0.02, **settings
        )[1]
        for on in (False, True)
    )
    losses = [[epoch.train_loss for epoch in context.history] for context in (plain, quick)]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize(("kind", "settings"), METHODS)
def test_a_model_trained_on_a_gpu_predicts_the_same_on_the_cpu(tmp_path, kind, settings):
    on_gpu, on_cpu, test = make(kind, device="cuda:0", **settings), make(kind, **settings), spots(8, seed=2)
    on_gpu.fit(spots(24), spots(8, seed=1), zoo.Context(0, tmp_path))
    on_gpu.save(tmp_path)
    on_cpu.load(tmp_path)
    assert np.allclose(on_gpu.predict(test.inputs).scores, on_cpu.predict(test.inputs).scores, atol=1e-4)
