"""Our own methods: DINOv2-S with a linear image head and a small patch head, on the image or its lungs."""

import zoo

# The last epoch is kept, because the validation score ignores the patch head.
FAST: zoo.Settings = {
    "freeze": True,
    "probe": True,
    "tuned_stages": 3,
    "augment": "none",
    "epochs": 2,
    "lr": 1e-4,
    "warmup": 0.2,
    "clip": 1.0,
    "checkpoint": "last",
}
FAST_LUNGS: zoo.Settings = {**FAST, "tuned_stages": 4, "augment": "affine"}
SCRATCH: zoo.Settings = {"lr": 3e-4, "clip": 1.0}


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        zoo.MethodSpec(
            "dino-heads",
            method="zoo_dino_heads.method:DinoHeads",
            summary="DINOv2-S with an image head and, where regions exist, a patch head",
            settings={"size": 196},
            recipes={"fast": FAST, "scratch": SCRATCH},
            outputs=("scores", "heatmaps"),
            gmacs=6.1,
        ),
        zoo.MethodSpec(
            "dino-lungs",
            method="zoo_dino_heads.lungs:DinoLungs",
            summary="dino-heads on the lungs alone, so that the rest of the chest cannot decide",
            settings={"size": 256, "swap": 0.5},
            recipes={"fast": FAST_LUNGS, "scratch": SCRATCH},
            outputs=("scores", "heatmaps"),
            gmacs=3.6,
        ),
    ]
