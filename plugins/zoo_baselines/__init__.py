"""The classic networks, as MVC's paper compares them, and any timm or transformers model."""

import zoo

PAPER: zoo.Settings = {
    "optimiser": "adam",
    "lr": 1e-4,
    "weight_decay": 0.0,
    "schedule": "constant",
    "warmup": 0.0,
    "batch_size": 16,
    "epochs": 15,
    "augment": "affine",
    "checkpoint": "last",
    "precision": "float32",
}
# The classic ImageNet weights, as PyTorch shipped them. timm's `a1` ones were trained with another loss.
OWN_PAPER: dict[str, zoo.Settings] = {
    name: {**PAPER, "backbone": f"{name}.tv_in1k"} for name in ("resnet18", "resnet50")
}
# A linear probe sets the head; then the last stages train on stored activations.
FAST: zoo.Settings = {"probe": True, "freeze": True, "augment": "none", "epochs": 2, "warmup": 0.2}
FAST_CNN: zoo.Settings = {**FAST, "tuned_stages": 1, "lr": 3e-4}
FAST_VIT: zoo.Settings = {**FAST, "tuned_stages": 6, "lr": 2e-4, "epochs": 3}
# It may be a ViT of 12 to 27 blocks or a CNN of four stages.
FAST_HF: zoo.Settings = {**FAST_VIT, "tuned_stages": 2}
# These lose little on smaller images. resnet50 loses much.
OWN_FAST: dict[str, zoo.Settings] = {
    "resnet18": {**FAST_CNN, "size": 160, "batch_size": 32, "lr": 1.3e-3},
    "densenet121": {**FAST_CNN, "size": 160, "lr": 8e-4},
    "deit-t": {**FAST_VIT, "size": 192, "epochs": 2, "lr": 3e-4},
}
SCRATCH: zoo.Settings = {"lr": 3e-4}

# With no method named, a run has the first of each family.
BASELINES = [
    # name, family, backbone, billions of MACs
    ("alexnet", "alexnet", "torchvision/alexnet", 0.71),
    ("densenet121", "densenet", "densenet121.tv_in1k", 2.9),
    ("resnet18", "resnet", "resnet18.a1_in1k", 1.8),
    ("resnet50", "resnet", "resnet50.a1_in1k", 4.1),
    ("squeezenet1_1", "squeezenet", "torchvision/squeezenet1_1", 0.26),
    ("vgg11_bn", "vgg", "vgg11_bn.tv_in1k", 7.6),
    ("vgg16", "vgg", "vgg16.tv_in1k", 15.5),
    ("deit-t", "vit", "deit_tiny_patch16_224.fb_in1k", 1.3),
    ("vit-s16", "vit", "vit_small_patch16_224.augreg_in21k_ft_in1k", 4.6),
    ("vit-s8", "vit", "vit_small_patch8_224.dino", 22.4),
    ("timm:", "timm", "", 4.0),
]


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    probe = zoo.MethodSpec(
        "probe:",
        method="zoo:BackboneMethod",
        summary="A linear head on any frozen backbone, as in probe:resnet18 or probe:hf:ID",
        family="probe",
        recipes={"fast": {**FAST, "tuned_stages": 0, "epochs": 0}, "scratch": SCRATCH},
    )
    transformers = zoo.MethodSpec(
        "hf:",
        method="zoo:BackboneMethod",
        summary="Fine-tunes a transformers vision model, as in hf:facebook/dinov2-small",
        family="hf",
        recipes={"paper": PAPER, "fast": FAST_HF, "scratch": SCRATCH},
        gmacs=6.0,
    )
    baselines = [
        zoo.MethodSpec(
            name,
            method="zoo:BackboneMethod",
            summary=f"Fine-tunes {backbone or 'any timm model, as in timm:convnext_tiny'}",
            family=family,
            paper="The recipe is that of MVC's baselines (Tran, Nguyen and Yearwood)",
            settings={"backbone": backbone},
            recipes={
                "paper": OWN_PAPER.get(name, PAPER),
                "fast": OWN_FAST.get(name, FAST_VIT if family == "vit" else FAST_CNN),
                "scratch": SCRATCH,
            },
            outputs=("scores",) if name == "timm:" else ("scores", "heatmaps"),
            gmacs=gmacs,
        )
        for name, family, backbone, gmacs in BASELINES
    ]
    return [*baselines, transformers, probe]
