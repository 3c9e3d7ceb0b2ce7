"""Initial weights, frozen stages and the probe. The "pretrained" weights are random ones in a file."""

import numpy as np
import psutil
import pytest
import timm
import torch
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression

import zoo
from tests.training.builders import fitted, make, spots
from zoo.contract.errors import ContractError
from zoo.contract.progress import silent
from zoo.registry.discovery import discover
from zoo.training import frozen, probe
from zoo.training.backbones import build_backbone
from zoo.training.stages import run_stages

SLOW_TO_BUILD = ("vgg11_bn", "torchvision/alexnet", "torchvision/vgg11", "torchvision/densenet121")
FAST = {"backbone": "test_resnet", "freeze": True, "probe": True, "augment": "none"}


@pytest.fixture
def weights_file(tmp_path):
    torch.manual_seed(7)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.safetensors")
    return tmp_path / "weights.safetensors"


@pytest.mark.parametrize(
    "name",
    ["resnet18", "test_vit", "pvt_v2_b0", "densenet121", "test_convnext"]
    + ["torchvision/squeezenet1_1", "torchvision/resnet18"]
    + [pytest.param(name, marks=pytest.mark.slow) for name in SLOW_TO_BUILD],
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


@pytest.mark.parametrize(
    ("name", "tuned"),
    [
        ("test_convnext", {"stages.3", "head.norm", "head.fc"}),
        ("test_efficientnet", {"blocks.4", "conv_head.weight", "bn2.weight", "bn2.bias"}),
    ],
)
def test_any_timm_model_can_be_frozen(tmp_path, name, tuned):
    save_file(before := timm.create_model(name).state_dict(), file := tmp_path / "weights.safetensors")
    settings = {"backbone": name, "freeze": True, "checkpoint": "last"}
    after = fitted(zoo.BackboneMethod, tmp_path, weights_file=file, **settings)[0].network.state_dict()
    changed = {".".join(key.split(".")[:2]) for key in before if not torch.equal(before[key], after[key])}
    assert tuned <= changed
    assert all(each in tuned or each.startswith(("bn2", "classifier")) for each in changed)


def test_freezing_a_network_of_unknown_stages_is_refused(tmp_path, weights_file):
    class Wrapped(zoo.BackboneMethod):
        def build(self, weights):
            return torch.nn.Sequential(super().build(weights))

    with pytest.raises(ContractError, match=r"freeze cannot be honoured.*chain\(\)"):
        fitted(Wrapped, tmp_path, weights_file=weights_file, **FAST)


def test_frozen_stages_stay_fixed_when_a_plugin_calls_its_network_itself(tmp_path, weights_file):
    class Direct(zoo.BackboneMethod):
        def forward(self, batch):
            return self.network(self.normalise(batch.images))

    settings = {**FAST, "probe": False, "checkpoint": "last"}
    after = fitted(Direct, tmp_path, weights_file=weights_file, **settings)[0].network.state_dict()
    before = build_backbone("test_resnet", 2, 32, weights_file).state_dict()
    assert {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])} == {
        "layer4",
        "fc",
    }


def test_only_the_head_has_trained_when_the_probes_epoch_is_chosen(tmp_path, weights_file):
    class Worsening(zoo.BackboneMethod):
        def validate(self, val):
            return 1.0, scores.pop()

    scores = [0.7, 0.8, 0.9]
    method, context = fitted(Worsening, tmp_path, weights_file=weights_file, **FAST)
    assert [epoch.chosen for epoch in context.history] == [True, False, False]
    assert method.cost().trained_params == 2 * (method.network.fc.in_features + 1)


@pytest.mark.parametrize("file", ["outputs", "index.npy", "about.json"])
@pytest.mark.parametrize("damage", [lambda old: bytes(len(old)), lambda old: old[: len(old) // 2]])
def test_damaged_stored_outputs_are_made_again(zoo_home, file, damage):
    def stored():
        (outputs := frozen.FrozenOutputs(lambda images: 2 * images, "cpu")).store(inputs, "doubled", silent)
        return outputs(inputs)

    inputs = spots(20).inputs
    expected, (target,) = stored(), zoo_home.rglob(file)
    target.write_bytes(damage(target.read_bytes()))
    assert torch.equal(stored(), expected) and torch.equal(stored(), expected)
    assert np.fromfile(target.with_name("outputs"), np.float32).sum() == pytest.approx(expected.sum().item())


def test_stored_outputs_hold_no_file_open():
    outputs = frozen.FrozenOutputs(lambda images: images, "cpu")
    for seed in range(3):
        outputs.store(inputs := spots(2, seed=seed).inputs, "same", silent)
        assert len(outputs(inputs)) == 2
    assert not [file for file in psutil.Process().open_files() if "frozen" in file.path]


def test_scores_alone_take_no_backward_pass(tmp_path, weights_file, monkeypatch):
    method, _ = fitted(zoo.BackboneMethod, tmp_path, weights_file=weights_file, **FAST)
    with monkeypatch.context() as patched:
        patched.delattr(torch.autograd, "grad")
        alone = method.predict_scores(test := spots(4).inputs)
    assert alone.heatmaps is None and method.predict(test).heatmaps is not None
    assert alone.scores == pytest.approx(method.predict(test).scores, abs=1e-6)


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
