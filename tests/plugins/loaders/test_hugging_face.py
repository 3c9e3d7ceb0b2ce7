import json

import numpy as np
import pytest
import torch
from PIL import Image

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

transformers = pytest.importorskip("transformers", reason="the extra `hf` is not installed")

VIT = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "image_size": 64,
    "initializer_range": 0.3,
}
LABELS = {"id2label": dict(enumerate(CLASSES))}


def saved(folder, kind="vit", processor=None, **config):
    torch.manual_seed(0)
    if kind == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT, **config))
        processor = processor or transformers.ViTImageProcessor(size={"height": 64, "width": 64})
    else:
        sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
        model = transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes, **config))
        torch.nn.init.normal_(model.classifier[1].weight)
        processor = processor or transformers.ConvNextImageProcessor(size={"shortest_edge": 64}, crop_pct=0.8)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def pipeline_scores(folder, classes):
    pipeline = transformers.pipeline(
        "image-classification",
        str(folder),
        device="cpu",
        trust_remote_code=False,
        model_kwargs={"use_kernels": False},
    )
    answers = pipeline([Image.fromarray(grey) for grey in oblongs()], top_k=len(classes))
    by_name = [{each["label"]: each["score"] for each in answer} for answer in answers]
    return [[scores[name] for name in classes] for scores in by_name]


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text("utf-8")) | changes), "utf-8")


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("vit", LABELS),
        ("resnet", LABELS),
        ("vit", {**LABELS, "problem_type": "multi_label_classification"}),
        ("vit", {"id2label": {0: "Pneumonia"}}),
    ],
)
def test_scores_are_the_pipelines(kind, config, tmp_path):
    folder, classes = saved(tmp_path / "theirs", kind, **config), list(config["id2label"].values())
    prediction = predict(folder, oblongs(), lesions=["Pneumonia"])
    assert_same(prediction.scores, pipeline_scores(folder, classes))
    assert prediction.heatmaps.any()


def test_a_model_that_keeps_proportions_gives_scores_without_maps(tmp_path):
    processor = transformers.BitImageProcessor(size={"shortest_edge": 64}, do_center_crop=False)
    folder = saved(tmp_path / "theirs", "resnet", processor, **LABELS)
    prediction = predict(folder, oblongs(), lesions=["Pneumonia"])
    assert_same(prediction.scores, pipeline_scores(folder, CLASSES))
    assert prediction.heatmaps is None


def test_the_processors_crop_is_found(tmp_path):
    stretching, cropping = (opened(saved(tmp_path / kind, kind, **LABELS)) for kind in ("vit", "resnet"))
    np.testing.assert_allclose(stretching.view(300, 600), [(0, 1), (0, 1)], atol=0.01)
    # The shorter side becomes 64 / 0.8 = 80 and the longer 160; 64 of each are kept.
    np.testing.assert_allclose(cropping.view(300, 600), [(0.1, 0.9), (0.3, 0.7)], atol=0.01)


def test_a_hub_id_is_fetched_and_names_the_row(tmp_path, monkeypatch):
    folder = saved(tmp_path / "downloaded", id2label={0: "crane", 1: "hen", 2: "crane"})
    monkeypatch.setattr(zoo, "fetch_weights", {"hf:someone/birds": folder}.get)
    spec = describe("someone/birds")
    assert (spec.name, spec.settings) == ("someone/birds", {"size": 64})
    assert spec.received.classes == ("crane (0)", "hen", "crane (2)")


def test_unnamed_classes_come_from_the_toml(tmp_path):
    folder = saved(tmp_path / "theirs", num_labels=2)
    with pytest.raises(zoo.InputError, match=r"theirs\.toml.*\n\nclasses = \?"):
        describe(folder)
    state_beside(folder, classes=CLASSES)
    with pytest.raises(zoo.InputError, match="each of 2 outputs"):
        describe(folder)
    state_beside(folder, classes=CLASSES[:2], multilabel=True)
    received = describe(folder).received
    assert (received.classes, received.multilabel) == (("Normal", "COVID"), True)


def test_the_fingerprint_follows_the_processor(tmp_path):
    folder = saved(tmp_path / "theirs", **LABELS)
    before = describe(folder).received.fingerprint
    edit(folder / "preprocessor_config.json", image_mean=[0.1, 0.1, 0.1])
    assert describe(folder).received.fingerprint != before


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"auto_map": {"AutoConfig": "own.Config"}}, "code of its own"),
        ("preprocessor_config.json", {"auto_map": {"AutoImageProcessor": "own.P"}}, "code of its own"),
        ("config.json", {"architectures": ["ViTModel"]}, "probe:hf:ID"),
        ("config.json", {"problem_type": "regression"}, "no classes"),
        ("config.json", {"model_type": "unheard-of"}, "cannot read"),
    ],
)
def test_what_cannot_be_run_as_it_was_made_is_refused(file, change, message, tmp_path):
    folder = saved(tmp_path / "theirs", **LABELS)
    edit(folder / file, **change)
    with pytest.raises(zoo.InputError, match=message):
        describe(folder)


def test_preprocessing_is_not_guessed(tmp_path):
    folder = saved(tmp_path / "theirs", **LABELS)
    (folder / "preprocessor_config.json").unlink()
    with pytest.raises(zoo.InputError, match=r"preprocessor_config\.json"):
        describe(folder)


def test_a_head_is_never_left_random(tmp_path):
    folder = saved(tmp_path / "theirs", **LABELS)
    edit(folder / "config.json", id2label={0: "Normal", 1: "COVID"})
    with pytest.raises(zoo.ContractError, match="classifier"):
        opened(folder)
