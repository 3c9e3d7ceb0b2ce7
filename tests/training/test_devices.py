import numpy as np
import pytest
import torch

import zoo
from tests.training.builders import Tiny, make, spots
from zoo.training.devices import usable_devices
from zoo_covt.network import COVT
from zoo_cs230.networks import CS230
from zoo_mvc.method import MVC
from zoo_pvt_cov19d.method import PVTCov19D

METHODS = [
    (Tiny, {"augment": "crop", "mixup": 0.8}),
    (MVC, {"backbone": "test_vit", "unmarked_weight": 0.5}),
    (COVT, {"backbone": "test_vit"}),
    (CS230, {}),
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


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize(("kind", "settings"), METHODS)
def test_a_model_trained_on_a_gpu_predicts_the_same_on_the_cpu(tmp_path, kind, settings):
    on_gpu, on_cpu, test = make(kind, device="cuda:0", **settings), make(kind, **settings), spots(8, seed=2)
    on_gpu.fit(spots(24), spots(8, seed=1), zoo.Context(0, tmp_path))
    on_gpu.save(tmp_path)
    on_cpu.load(tmp_path)
    assert np.allclose(on_gpu.predict(test.inputs).scores, on_cpu.predict(test.inputs).scores, atol=1e-4)
