"""transformers' own classes, tiny and with random weights, saved as a repository would hold them."""

import json
import shutil

import pytest
import timm
import torch
from safetensors.torch import save_file

import zoo
from tests.training.builders import fitted, make, spots
from zoo.contract.errors import ContractError
from zoo.data.phantoms import write_phantoms
from zoo.training.backbones import backbone_weights, build_backbone
from zoo.training.weights import fetch_weights, weights_digest

transformers = pytest.importorskip("transformers")

SMALL = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
VIT = {**SMALL, "image_size": 32, "patch_size": 8}
TOWERS = {"vision_config": VIT, "text_config": {**SMALL, "vocab_size": 8}}
RESNET = {"embedding_size": 4, "hidden_sizes": [4, 8, 8], "depths": [1, 1, 1], "layer_type": "basic"}
SWIN = {
    "image_size": 32,
    "patch_size": 2,
    "embed_dim": 8,
    "depths": [1, 1, 1],
    "num_heads": [1, 1, 1],
    "window_size": 2,
}
# The class, its configuration, its own pooled features, and how many stages it is cut into.
KINDS = {
    "dinov2": ("Dinov2Model", VIT, lambda model, x: model(x).pooler_output, 5),
    "vit": ("ViTForImageClassification", VIT, lambda model, x: model.vit(x).last_hidden_state[:, 0], 5),
    "clip": ("CLIPModel", TOWERS, lambda model, x: model.vision_model(x).pooler_output, 5),
    "siglip": ("SiglipModel", TOWERS, lambda model, x: model.vision_model(x).pooler_output, 5),
    "resnet": ("ResNetForImageClassification", RESNET, lambda model, x: model.resnet(x).pooler_output, 5),
    "swin": ("SwinModel", SWIN, lambda model, x: model(x).pooler_output, 2),
}
MEAN, STD = [0.3, 0.4, 0.5], [0.1, 0.2, 0.25]


def repository(folder, name, **options):
    torch.manual_seed(0)
    kind = getattr(transformers, KINDS[name][0])
    model = kind(kind.config_class(**KINDS[name][1])).eval()
    model.save_pretrained(folder, **options)
    transformers.ViTImageProcessor(image_mean=MEAN, image_std=STD, do_resize=False).save_pretrained(folder)
    return model


@pytest.mark.parametrize("name", KINDS)
def test_features_are_those_of_the_librarys_own_pipeline(tmp_path, name):
    model, inputs = repository(tmp_path, name, max_shard_size="8KB"), spots(2).inputs
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    pixels = processor(list(inputs.images()[..., None].repeat(3, 3)), return_tensors="pt").pixel_values
    method = make(zoo.BackboneMethod, backbone=f"hf:{tmp_path}")
    method._adopt(method.build(fetch_weights(method.default_weights(method.settings))))
    expected = KINDS[name][2](model, pixels).flatten(1)
    torch.testing.assert_close(method.head_inputs(inputs), expected, atol=1e-4, rtol=1e-4)
    assert len(zoo.network_stages(method.network)) == KINDS[name][3]


@pytest.mark.parametrize(
    ("name", "tuned"),
    [
        ("dinov2", ("blocks.2.", "norm.")),
        ("siglip", ("blocks.2.", "norm.", "attention_pool.")),
        ("resnet", ("blocks.2.",)),
        ("swin", ("patch_embed.layer.encoder.layers.2.", "patch_embed.layer.layernorm")),
    ],
)
def test_it_freezes_draws_maps_and_opens_without_its_repository(tmp_path, zoo_home, name, tuned):
    repository(folder := tmp_path / "repository", name)
    settings = {
        "backbone": f"hf:{folder}",
        "freeze": True,
        "probe": True,
        "augment": "none",
        "checkpoint": "last",
    }
    method, _ = fitted(zoo.BackboneMethod, tmp_path / "fit", weights_file=folder, **settings)
    before = build_backbone(f"hf:{folder}", 2, 32, folder).state_dict()
    changed = [
        key for key, value in method.network.state_dict().items() if not torch.equal(value, before[key])
    ]
    assert all(key.startswith((*tuned, "head.")) for key in changed)
    assert any(key.startswith(tuned[0]) for key in changed)
    assert any(zoo_home.rglob("outputs")) == (name != "swin")

    expected = method.predict(test := spots(4, seed=2).inputs)
    assert expected.heatmaps.shape[1] == expected.heatmaps.shape[2] > 1
    (saved := tmp_path / "saved").mkdir()
    method.save(saved)
    shutil.rmtree(folder)
    (loaded := make(zoo.BackboneMethod, **settings)).load(saved)
    assert loaded.predict(test).scores == pytest.approx(expected.scores, abs=1e-4)
    assert loaded.predict(test).heatmaps == pytest.approx(expected.heatmaps, abs=1e-2)
    assert loaded.cost().macs > 0


@pytest.mark.parametrize(("name", "prefix_tokens"), [("dinov2", 1), ("siglip", 0)])
def test_a_transformer_has_timms_names_at_any_size(tmp_path, name, prefix_tokens):
    repository(tmp_path, name)
    vit = build_backbone(f"hf:{tmp_path}", 0, 42, tmp_path)
    assert (vit.patch_embed.num_patches, vit.num_prefix_tokens, vit.num_features) == (25, prefix_tokens, 16)
    assert vit.forward_features(torch.zeros(1, 3, 42, 42)).shape == (1, 25 + prefix_tokens, 16)


@pytest.mark.parametrize("method", ["probe:hf:{}", "resnet18"])
def test_a_runs_model_opens_without_the_folder_that_its_backbone_came_from(tmp_path, method):
    repository(folder := tmp_path / "repository", "vit")
    changes = {"size": 32, "epochs": 0} | ({"backbone": f"hf:{folder}"} if method == "resnet18" else {})
    row = {"method": method.format(folder), "name": "ours", "set": changes}
    data = write_phantoms(tmp_path / "data", patients=15, size=32)
    assert zoo.bench(data, [row], tmp_path / "run", on="inline", quiet=True).complete
    shutil.rmtree(folder)
    assert len(zoo.load_model(tmp_path / "run/models/ours").predict(tmp_path / "data/images")) > 0


def test_a_repositorys_code_is_never_run(tmp_path):
    repository(tmp_path, "vit")
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "new", "auto_map": {"AutoConfig": "theirs.C"}})
    )
    with pytest.raises(ContractError, match="own code is never run"):
        build_backbone(f"hf:{tmp_path}", 2, 32, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_normalisation_is_never_guessed_and_counts_in_a_trials_identity(tmp_path):
    repository(tmp_path, "vit")
    before = weights_digest(tmp_path)
    (tmp_path / "preprocessor_config.json").unlink()
    assert weights_digest(tmp_path) != before
    with pytest.raises(ContractError, match=r"preprocessor_config\.json"):
        build_backbone(f"hf:{tmp_path}", 2, 32, tmp_path)


def test_another_models_weights_are_refused(tmp_path):
    repository(tmp_path / "vit", "vit")
    repository(tmp_path / "resnet", "resnet")
    with pytest.raises(ContractError, match="another network"):
        build_backbone(f"hf:{tmp_path / 'vit'}", 2, 32, tmp_path / "resnet/model.safetensors")


def test_a_bare_hub_id_is_for_transformers_unless_it_is_timms_own():
    assert backbone_weights("facebook/dinov2-small") == "hf:facebook/dinov2-small"
    assert backbone_weights("hf-hub:timm/resnet18.a1_in1k") == "timm/resnet18.a1_in1k"


@pytest.mark.parametrize("library", ["timm", "open_clip"])
def test_a_timm_model_from_another_repository_brings_its_normalisation(tmp_path, library):
    source, scaling = timm.create_model("test_vit", num_classes=0), {"mean": MEAN, "std": STD}
    if library == "timm":
        source.pretrained_cfg |= scaling
        timm.models._hub.save_for_hf(source, tmp_path, safe_serialization=True)
    else:
        state = {f"visual.trunk.{key}": value for key, value in source.state_dict().items()}
        save_file(state | {"logit_scale": torch.ones(())}, tmp_path / "open_clip_model.safetensors")
        config = {"model_cfg": {"vision_cfg": {"timm_model_name": "test_vit"}}, "preprocess_cfg": scaling}
        (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    network = build_backbone(name := f"hf-hub:{tmp_path}", 2, 32, fetch_weights(backbone_weights(name)))
    assert torch.equal(network.blocks[0].mlp.fc1.weight, source.blocks[0].mlp.fc1.weight)
    assert list(network.pretrained_cfg["std"]) == STD
    build_backbone(name, 2, 32, None).load_state_dict(network.state_dict())
