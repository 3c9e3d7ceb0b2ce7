"""Our own method: DINOv2-S with a linear image head and a small patch head."""

import zoo

# The last epoch is kept, because the validation score ignores the patch head.
FAST: zoo.Settings = {
    "freeze": True,
    "probe": True,
    "tuned_stages": 6,
    "augment": "affine",
    "epochs": 3,
    "lr": 1e-4,
    "warmup": 0.2,
    "clip": 1.0,
    "checkpoint": "last",
}


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        zoo.MethodSpec(
            "dino-heads",
            method="zoo_dino_heads.method:DinoHeads",
            summary="DINOv2-S with an image head and, where regions exist, a patch head",
            settings={"size": 196},
            recipes={"fast": FAST, "scratch": {"lr": 3e-4, "clip": 1.0}},
            outputs=("scores", "heatmaps"),
            gmacs=6.1,
        )
    ]
