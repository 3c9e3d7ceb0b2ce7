"""No GPU is needed: fake tensors have a device and a shape but no values, so reading one raises."""

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

import zoo
from tests.training.builders import Tiny, fitted, make, spots
from zoo.training import devices, network_method
from zoo.training.loop import gradient_scaler, train_step
from zoo_covt.network import COVT
from zoo_cs230.networks import CS230
from zoo_dino_heads.method import DinoHeads
from zoo_mvc.method import MVC
from zoo_pvt_cov19d.method import PVTCov19D

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
METHODS = [
    (Tiny, {"augment": "crop", "mixup": 0.8}),
    (MVC, {"backbone": "test_vit", "unmarked_weight": 0.5}),
    (COVT, {"backbone": "test_vit", "optimiser": "sgd"}),
    (CS230, {}),
    (DinoHeads, {"backbone": "test_vit"}),
    (PVTCov19D, {"backbone": "pvt_v2_b0", "augment": "pvt"}),
]


@pytest.mark.parametrize(("kind", "settings"), METHODS)
def test_both_passes_stay_on_their_device_and_never_read_from_it(kind, settings):
    torch.manual_seed(0)
    method = make(kind, device="meta", **settings)
    method._adopt(method.build(None))
    method.training_mode()
    method.training_loss(spots(8)).backward()
    assert {each.grad.device.type for each in method.network.parameters() if each.grad is not None} == {
        "meta"
    }


@pytest.fixture
def fake_step(monkeypatch):
    """Autograd needs the device's real driver, so the backward pass is left to the test above."""
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(nn.Module, "to", lambda module, *_, **__: module)  # It cannot move fake tensors.
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)

    def step(method):
        def backward(loss):
            for each in method.network.parameters():
                each.grad = torch.empty_like(each)

        monkeypatch.setattr(torch.Tensor, "backward", backward)
        optimiser, scaler = method.optimiser(), gradient_scaler(method)
        with torch.no_grad():
            train_step(method, spots(4), optimiser, scaler)
        assert len(optimiser.state) == len(list(method.network.parameters()))
        return scaler

    return step


@pytest.mark.parametrize(("capability", "dtype"), [(7, torch.float16), (8, torch.bfloat16)])
def test_a_whole_step_on_a_fake_card(monkeypatch, fake_step, capability, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 5))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: capability == 8)
    method = make(Tiny, device="cuda:0", clip=1.0, mixup=0.8)
    monkeypatch.setattr(torch.distributions.Beta, "sample", lambda _: np.float32(0.5))
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", False)
    with FakeTensorMode(allow_non_fake_inputs=True):
        with torch.device("cuda:0"):
            network = method.build(None)
        method._adopt(network)
        method.split_at(0, devices.training_dtype("cuda:0"))
        method.training_mode()
        assert fake_step(method).is_enabled() == (dtype == torch.float16)
        assert method.output(method.batch(spots(4))).dtype == dtype


def test_clipping_and_the_optimiser_on_a_fake_mac(fake_step):
    """A torch that was not built for a Mac cannot run layers on its fake tensors."""
    method = make(Tiny, clip=1.0)
    method._adopt(nn.Identity())
    with FakeTensorMode():
        method.device, method.network = "mps", nn.ParameterList([torch.empty(3, 3, device="mps")])
        method.training_loss = lambda examples: torch.empty((), device="mps")
        assert not fake_step(method).is_enabled()


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_float16_follows_float32_though_its_first_step_overflows(tmp_path, monkeypatch, optimiser):
    class Steep(Tiny):
        def loss(self, output, batch):
            return 20 * super().loss(output, batch)

    monkeypatch.setattr(network_method, "training_dtype", lambda device: torch.float16)
    settings = {"optimiser": optimiser, "lr": 0.03, "clip": 1.0, "epochs": 12, "augment": "none"}
    half, full = (
        fitted(Steep, tmp_path / each, spots(48), precision=each, **settings)[1].history
        for each in ("auto", "float32")
    )
    assert half[0].train_loss != full[0].train_loss
    assert half[-1].train_loss == pytest.approx(full[-1].train_loss, abs=0.15 * full[0].train_loss)
    assert half[-1].train_loss < half[0].train_loss / 2


def test_a_network_may_have_a_3d_convolution(tmp_path):
    class Volumetric(Tiny):
        def build(self, weights):
            layers = nn.Unflatten(1, (1, 3)), nn.Conv3d(1, 3, (3, 1, 1)), nn.Flatten(1, 2)
            return nn.Sequential(*layers, *super().build(weights))

    assert fitted(Volumetric, tmp_path)[0].predict(spots(2).inputs).scores.shape == (2, 2)


@pytest.fixture
def cards(monkeypatch):
    """Three cards: one that torch has no kernels for, a full one and a good one."""
    ones = torch.ones

    def on_card(*shape, device):
        if device == "cuda:0":
            raise RuntimeError("CUDA error: no kernel image is available\nAdvice on debugging.")
        return ones(*shape)

    monkeypatch.setattr(torch, "ones", on_card)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(
        torch.cuda, "mem_get_info", lambda device: (2**20 if device == "cuda:1" else 2**33, 2**34)
    )
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def test_auto_takes_only_cards_that_work_and_says_why(cards, monkeypatch):
    unsupported = "cuda:0 cannot be used: CUDA error: no kernel image is available."
    full = "cuda:1 cannot be used: only 1 MiB of its memory is free."
    assert devices.find_devices("auto") == devices.find_devices("cuda") == (["cuda:2"], [unsupported, full])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert devices.find_devices("auto") == (["cpu"], [unsupported])
    with pytest.raises(zoo.InputError, match="no kernel image"):
        devices.find_devices("cuda")


def test_an_absent_device_is_refused():
    with pytest.raises(zoo.InputError, match=r"no device 'cuda:99'.*cpu"):
        devices.find_devices("cuda:99")


def test_a_card_beside_a_torch_without_cuda_gets_a_hint(cards, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    found, (hint,) = devices.find_devices("auto")
    assert found == ["cpu"] and "built without CUDA" in hint


def test_using_a_card_selects_it_and_leaves_a_plugins_switches_alone(monkeypatch):
    cudnn, selected = torch.backends.cudnn, []
    monkeypatch.setattr(torch.cuda, "set_device", selected.append)
    with cudnn.flags(enabled=True, benchmark=True):  # It also restores the precision afterwards.
        devices.use_device("cuda:1")
        with devices.precision("cuda:1", torch.float32):
            assert cudnn.benchmark
        assert (selected, cudnn.conv.fp32_precision) == (["cuda:1"], "ieee")
        with cudnn.flags(enabled=True):  # A plugin may still use the older switch.
            assert not cudnn.benchmark


def test_deterministic_kernels_last_only_for_their_block():
    with devices.deterministic_kernels():
        assert torch.are_deterministic_algorithms_enabled()
        assert torch.zeros(2).put_(torch.tensor([0]), torch.ones(1)).sum() == 1  # It has no such kernel.
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize(("kind", "settings"), METHODS)
def test_a_model_trained_on_a_gpu_predicts_the_same_on_the_cpu(tmp_path, kind, settings):
    devices.use_device("cuda:0")
    on_gpu, on_cpu, test = make(kind, device="cuda:0", **settings), make(kind, **settings), spots(8, seed=2)
    on_gpu.fit(spots(24), spots(8, seed=1), zoo.Context(0, tmp_path))
    on_gpu.save(tmp_path)
    on_cpu.load(tmp_path)
    assert np.allclose(on_gpu.predict(test.inputs).scores, on_cpu.predict(test.inputs).scores, atol=1e-4)
