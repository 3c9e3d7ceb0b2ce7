import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torchvision.models import ResNet18_Weights

import zoo
from tests.plugins.loaders.received import (
    CLASSES,
    assert_same,
    describe,
    oblongs,
    opened,
    predict,
    state_beside,
)

STATED = {
    "network": "test_resnet",
    "classes": CLASSES,
    "multilabel": False,
    "resize": 73,
    "interpolation": "bicubic",
    "size": 64,
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}


def batch_of(transform, mode="RGB"):
    return torch.stack([transform(Image.fromarray(grey).convert(mode)) for grey in oblongs()])


@torch.no_grad()
def logits_of(network, batch):
    """The norms first learn these images, as a random network's outputs would hardly vary otherwise."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.fill_(0.7)
    network.train()(batch)
    return network.eval()(batch)


@pytest.fixture
def theirs(tmp_path):
    """A timm network's file, its state, and what timm's own transform makes it predict."""
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=3)
    transform = timm.data.create_transform(64, crop_pct=0.875, interpolation="bicubic")
    scores = logits_of(network, batch_of(transform)).softmax(dim=1)
    torch.save(network.state_dict(), file := tmp_path / "theirs.pt")
    state_beside(file, **STATED)
    return file, network.state_dict(), scores


def prefixed(prefix, state):
    return {prefix + key: value for key, value in state.items()}


@pytest.mark.parametrize(
    "wrap",
    [
        pytest.param(lambda state: state, id="plain"),
        pytest.param(lambda state: prefixed("module.", state), id="ddp"),
        pytest.param(lambda state: {"epoch": 3, "model_state_dict": state}, id="tutorial"),
        pytest.param(lambda state: {"epoch": 3, "model": prefixed("_orig_mod.", state)}, id="compiled"),
        pytest.param(
            lambda state: {
                "pytorch-lightning_version": "2.5.0",
                "hyper_parameters": {"lr": 1e-3},
                "state_dict": prefixed("model.", state) | {"loss.weight": torch.ones(3)},
            },
            id="lightning",
        ),
    ],
)
def test_scores_are_timms(theirs, wrap):
    file, state, scores = theirs
    torch.save(wrap(state), file)
    assert_same(predict(file, oblongs()).scores, scores)


def test_scores_are_torchvisions(tmp_path):
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=3)
    preset = ResNet18_Weights.DEFAULT.transforms(crop_size=64, resize_size=73)
    scores = logits_of(network, batch_of(preset)).sigmoid()
    save_file(network.state_dict(), file := tmp_path / "theirs.safetensors")
    changes = {"network": "torchvision/resnet18", "interpolation": "bilinear", "multilabel": True}
    state_beside(file, **STATED | changes)
    assert_same(predict(file, oblongs()).scores, scores)


def test_a_transformer_with_one_channel_and_a_stretched_input(tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("test_vit", num_classes=3, in_chans=1, img_size=64)
    torch.nn.init.normal_(network.head.weight)
    transform = timm.data.create_transform(64, crop_pct=1, crop_mode="squash", mean=[0.5], std=[0.25])
    scores = logits_of(network, batch_of(transform, "L")).softmax(dim=1)
    torch.save(network.state_dict(), file := tmp_path / "theirs.pth")
    changes = {"resize": [64, 64], "interpolation": "bilinear", "mean": [0.5], "std": [0.25]}
    state_beside(file, **STATED | changes | {"network": "test_vit"})
    assert_same(predict(file, oblongs()).scores, scores)


@pytest.mark.parametrize("name", ["resnet18", "torchvision/resnet18"])
def test_one_mean_serves_three_channels(name, tmp_path):
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=3)
    transform = timm.data.create_transform(64, interpolation="bicubic", mean=[0.5], std=[0.25])
    scores = logits_of(network, batch_of(transform)).softmax(dim=1)
    torch.save(network.state_dict(), file := tmp_path / "theirs.pt")
    state_beside(file, **STATED | {"network": name, "mean": [0.5], "std": [0.25]})
    assert_same(predict(file, oblongs()).scores, scores)


@pytest.mark.parametrize("transform_input", [False, True])
def test_googlenet_scales_its_input_as_stated(transform_input, tmp_path):
    torch.manual_seed(0)
    network = torchvision.models.googlenet(num_classes=3, transform_input=transform_input, init_weights=False)
    transform = timm.data.create_transform(64, interpolation="bicubic")
    scores = logits_of(network, batch_of(transform)).softmax(dim=1)
    torch.save(network.state_dict(), file := tmp_path / "theirs.pt")
    state_beside(file, **STATED | {"network": "torchvision/googlenet"}, transform_input=transform_input)
    assert_same(predict(file, oblongs()).scores, scores)


def test_maps_are_blank_outside_the_crop_and_leave_the_scores_alone(theirs):
    file, _, scores = theirs
    prediction = predict(file, oblongs(), lesions=CLASSES[1:])
    assert_same(prediction.scores, scores)
    # The last image is 200 by 77: resized to 189 by 73, of which rows 62 to 126 are kept.
    rows = np.flatnonzero(prediction.heatmaps[-1].any(axis=1)) / len(prediction.heatmaps[-1])
    assert 0.3 < rows.min() < rows.max() < 0.67


def test_cost_is_the_networks(theirs):
    cost = opened(theirs[0]).cost()
    assert cost.params == sum(
        each.numel() for each in timm.create_model("test_resnet", num_classes=3).parameters()
    )
    assert cost.macs > 0


def test_the_fingerprint_follows_weights_and_preprocessing_and_no_path_is_published(theirs):
    file, state, _ = theirs
    specs = [describe(file), describe(file)]
    state_beside(file, **STATED | {"resize": 64})
    specs.append(describe(file))
    torch.save(state | {"fc.bias": torch.ones(3)}, file)
    specs.append(describe(file))
    assert specs[0] == specs[1]
    assert len({spec.received.fingerprint for spec in specs}) == 3
    assert file.parent.name not in repr(specs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": CLASSES[:2]}, "no head of test_resnet's with 2 outputs"),
        ({"network": "test_byobnet"}, "another network"),
        ({"network": "test_resnt"}, "Did you mean 'test_resnet'"),
        ({"network": "torchvision/googlenet"}, r"transform_input = \?"),
    ],
)
def test_a_wrong_statement_is_refused(theirs, change, message):
    state_beside(theirs[0], **STATED | change)
    with pytest.raises(zoo.InputError, match=message):
        describe(theirs[0])


@pytest.mark.parametrize("lost", ["fc.weight", "fc.bias", "layer2.0.bn1.running_mean"])
def test_no_tensor_is_left_random(theirs, lost):
    file, state, _ = theirs
    torch.save({key: value for key, value in state.items() if key != lost}, file)
    with pytest.raises(zoo.InputError):
        describe(file)


def test_a_whole_pickled_network_is_not_rebuilt(theirs):
    torch.save(timm.create_model("test_resnet", num_classes=3), theirs[0])
    with pytest.raises(zoo.InputError, match="save the tensors alone"):
        describe(theirs[0])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(zoo.InputError, match="There is no file"):
        describe(tmp_path / "absent.pt")
