"""Initial weights, frozen stages and the probe. The "pretrained" weights are random ones in a file."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression

import zoo
from tests.training.builders import fitted, make, spots
from zoo.contract.errors import ContractError
from zoo.registry.discovery import discover
from zoo.training import frozen, probe
from zoo.training.backbones import build_backbone
from zoo.training.stages import run_stages
from zoo.training.weights import WeightsUnavailableError, fetch_weights

FAST = {"backbone": "test_resnet", "freeze": True, "probe": True, "augment": "none"}


@pytest.fixture
def weights_file(tmp_path):
    torch.manual_seed(7)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.safetensors")
    return tmp_path / "weights.safetensors"


@pytest.mark.parametrize(
    "name",
    ["resnet18", "test_vit", "pvt_v2_b0", "densenet121", "test_convnext", "torchvision/squeezenet1_1"]
    + [pytest.param(name, marks=pytest.mark.slow) for name in ("vgg11_bn", "torchvision/alexnet")],
)
def test_the_stages_chain_to_the_network(name):
    network, images = build_backbone(name, 3, 64, None).eval(), torch.rand(2, 3, 64, 64)
    with torch.no_grad():
        assert len(stages := zoo.network_stages(network)) > 1
        assert torch.equal(run_stages(stages, images), network(images))


def test_only_the_last_stages_train(tmp_path, weights_file):
    method, _ = fitted(zoo.BackboneMethod, tmp_path, weights_file=weights_file, checkpoint="last", **FAST)
    before = build_backbone("test_resnet", 2, 32, weights_file).state_dict()
    changed = {
        key.split(".")[0]
        for key, value in method.network.state_dict().items()
        if not torch.equal(value, before[key])
    }
    assert changed == {"layer4", "fc"}
    trained = [*method.network.layer4.parameters(), *method.network.fc.parameters()]
    assert method.cost().trained_params == sum(each.numel() for each in trained)


def test_nothing_is_frozen_without_weights(tmp_path):
    cost = fitted(zoo.BackboneMethod, tmp_path, **FAST)[0].cost()
    assert cost.trained_params == cost.params


def test_stored_stages_change_no_prediction(tmp_path, weights_file, zoo_home, monkeypatch):
    def run(name):
        method, context = fitted(zoo.BackboneMethod, tmp_path / name, weights_file=weights_file, **FAST)
        return method, method.predict(test).scores, sum(context.reused_seconds)

    test = spots(20, seed=2).inputs
    with monkeypatch.context() as full_disk:
        full_disk.setattr(frozen, "DISK_SHARE", 0)
        _, computed, _ = run("computed")
        assert not list(zoo_home.rglob("outputs"))
    _, first, first_saved = run("first")
    stored = sorted(zoo_home.rglob("outputs"))
    method, second, second_saved = run("second")

    assert np.array_equal(computed, first) and np.array_equal(first, second)
    assert stored and sorted(zoo_home.rglob("outputs")) == stored
    assert first_saved == 0 < second_saved
    method.save(tmp_path)
    (loaded := make(zoo.BackboneMethod, **FAST)).load(tmp_path)
    assert loaded.predict(test).scores == pytest.approx(second, abs=1e-5)


def test_the_probe_is_logistic_regression(monkeypatch):
    monkeypatch.setattr(probe, "PENALTIES", (0.1,))
    rng = np.random.default_rng(0)
    classes = np.arange(90) % 3
    features = 5 + 3 * rng.normal(size=(90, 4)) + 2 * np.eye(4)[classes]
    standard = (features - features.mean(axis=0)) / features.std(axis=0, ddof=1)
    expected = LogisticRegression(alpha=0.1 * 90, tol=1e-8).fit(standard, classes).predict_proba(standard)
    head, data = torch.nn.Linear(4, 3), (torch.tensor(features).float(), torch.eye(3)[classes])
    probe.fit_probe(head, data, data, multilabel=False)
    assert head(data[0]).softmax(dim=1).detach().numpy() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("settings", "white"),
    [
        ({"backbone": "resnet18.a1_in1k"}, [0.515 / 0.229, 0.544 / 0.224, 0.594 / 0.225]),
        ({"backbone": "vit_tiny_patch16_224.augreg_in21k_ft_in1k"}, [1, 1, 1]),
        (
            {"backbone": "vit_small_patch16_224", "weights": "timm/vit_small_patch16_224.dino"},
            [0.515 / 0.229, 0.544 / 0.224, 0.594 / 0.225],
        ),
    ],
)
def test_each_network_gets_the_range_that_its_weights_expect(settings, white):
    (method := make(zoo.BackboneMethod, **settings)).cost()
    assert method.normalise(torch.ones(1, 1, 1, 1)).flatten().tolist() == pytest.approx(white)


def test_another_networks_weights_are_refused(weights_file):
    with pytest.raises(ContractError, match="another network"):
        build_backbone("test_vit", 2, 32, weights_file)


def test_torchvision_weights_load_under_a_new_head(tmp_path):
    source = build_backbone("torchvision/squeezenet1_1", 1000, 64, None)
    torch.save(source.state_dict(), tmp_path / "weights.pth")
    network = build_backbone("torchvision/squeezenet1_1", 3, 64, tmp_path / "weights.pth")
    assert torch.equal(network.features[0].weight, source.features[0].weight)
    assert network.classifier[1].out_channels == 3


def test_missing_weights_name_the_way_out():
    with pytest.raises(WeightsUnavailableError, match="weights=none"):
        fetch_weights("nobody/nothing")


def test_a_probe_trains_its_head_alone(tmp_path, weights_file):
    spec = discover().find("probe:test_resnet").spec
    method, context = fitted(
        zoo.BackboneMethod, tmp_path, weights_file=weights_file, **spec.settings, **spec.recipes["fast"]
    )
    before = build_backbone("test_resnet", 2, 32, weights_file).state_dict()
    after = method.network.state_dict()
    assert {key for key in before if not torch.equal(before[key], after[key])} == {"fc.weight", "fc.bias"}
    assert method.cost().trained_params == 2 * (method.network.fc.in_features + 1)
    assert [epoch.number for epoch in context.history] == [0]
    assert method.predict(spots(2).inputs).heatmaps is not None


def test_a_size_that_would_crop_a_transformers_input_is_refused():
    with pytest.raises(ContractError, match="multiple of its 16-pixel patches"):
        build_backbone("test_vit", 2, 40, None)
