"""A step that is replayed as a CUDA graph trains as an ordinary one does."""

import numpy as np
import pytest
import torch

import zoo
from tests.training.builders import Tiny, make, spots
from zoo.training import devices, network_method
from zoo_covt.network import COVT
from zoo_cs230.networks import CS230
from zoo_dino_heads.method import DinoHeads
from zoo_mvc.tuned import TunedMVC

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]


class ReadsBack(Tiny):
    def loss(self, output, batch):
        return super().loss(output, batch) * (2 if batch.labels[0, 0].item() else 1)


class DrawsOnTheCpu(Tiny):
    def loss(self, output, batch):
        return super().loss(output, batch) * torch.rand(()).item()


@pytest.fixture
def replays(monkeypatch):
    calls, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: calls.append(replay(graph)))
    return calls


def losses_and_scores(kind, folder, **settings):
    devices.use_device("cuda:0")
    folder.mkdir()
    method, context = make(kind, device="cuda:0", epochs=4, **settings), zoo.Context(0, folder)
    method.fit(spots(44), spots(8, seed=1), context)
    return [epoch.train_loss for epoch in context.history], method.predict(spots(8, seed=2).inputs).scores


# Four epochs have 20 full batches and 4 short ones, and the first two of each are rehearsals.
@pytest.mark.parametrize(
    ("kind", "settings", "replayed"),
    [
        (Tiny, {"augment": "crop", "mixup": 0.8, "clip": 1.0}, 20),
        (TunedMVC, {"backbone": "test_vit", "unmarked_weight": 0.5}, 20),
        (COVT, {"backbone": "test_vit"}, 20),
        (CS230, {}, 20),
        (DinoHeads, {"backbone": "test_vit"}, 20),
        (ReadsBack, {}, 0),
        (DrawsOnTheCpu, {}, 0),
    ],
)
def test_replayed_steps_train_as_ordinary_ones(tmp_path, replays, kind, settings, replayed):
    settings = {"precision": "float32", "optimiser": "sgd", "lr": 0.003, "checkpoint": "last", **settings}
    plain, quick = (
        losses_and_scores(kind, tmp_path / str(graphs), graphs=graphs, **settings) for graphs in (False, True)
    )
    assert len(replays) == replayed
    assert np.allclose(plain[0], quick[0], rtol=1e-3)
    assert np.allclose(plain[1], quick[1], atol=1e-3)


def test_float16_is_replayed_with_its_gradient_scale(tmp_path, replays, monkeypatch):
    monkeypatch.setattr(network_method, "training_dtype", lambda device: torch.float16)
    plain, quick = (
        losses_and_scores(Tiny, tmp_path / str(graphs), graphs=graphs) for graphs in (False, True)
    )
    assert len(replays) == 20
    assert np.allclose(plain[0], quick[0], rtol=1e-2)
