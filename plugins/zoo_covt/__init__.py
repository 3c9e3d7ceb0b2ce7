"""COVT: a DeiT encoder behind a convolutional stem, with a pooled branch in each MLP."""

import zoo

# The paper names no augmentation but mixup, and no weight decay: that one is our choice.
PAPER: zoo.Settings = {
    "optimiser": "sgd",
    "lr": 0.1,
    "final_lr": 1e-5,
    "momentum": 0.9,
    "weight_decay": 1e-4,
    "warmup": 0.0,
    "epochs": 100,
    "batch_size": 64,
    "augment": "none",
    "checkpoint": "last",
    "precision": "float32",
    "weights": "none",
}
# The stem is new and comes first, so nothing can be frozen.
FAST: zoo.Settings = {
    "imitate": True,
    "probe": True,
    "size": 192,
    "lr": 2e-4,
    "warmup": 0.2,
    "epochs": 2,
    "augment": "none",
    "clip": 1.0,
}
SCRATCH: zoo.Settings = {"lr": 3e-4, "clip": 1.0}

VARIANTS = [
    # name, encoder, mixup, billions of MACs
    ("covt-t", "deit_tiny_patch16_224.fb_in1k", 0.0, 2.0),
    ("covt-s", "deit_small_patch16_224.fb_in1k", 0.8, 5.4),
]


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        zoo.MethodSpec(
            name,
            method="zoo_covt.network:COVT",
            summary=f"A dilated convolutional stem before {encoder.partition('_patch')[0]}",
            family="covt",
            paper="CNN-based Local Vision Transformer for COVID-19 Diagnosis",
            settings={"backbone": encoder, "mixup": mixup},
            recipes={"paper": PAPER, "fast": FAST, "scratch": SCRATCH},
            outputs=("scores", "heatmaps"),
            gmacs=gmacs,
        )
        for name, encoder, mixup, gmacs in VARIANTS
    ]
