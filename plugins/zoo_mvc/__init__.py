"""MVC: one vision transformer that names the class and marks the affected patches."""

from dataclasses import replace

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
FAST: zoo.Settings = {
    "freeze": True,
    "tuned_stages": 3,
    "augment": "none",
    "epochs": 2,
    "batch_size": 4,  # The new heads need many steps, more than they need many images.
    "lr": 2e-4,
    "head_lr_factor": 2.0,
    "patch_weight": 10.0,
    "unmarked_weight": 0.1,
    "z_gain": 8.0,
}


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    mvc = zoo.MethodSpec(
        "mvc",
        method="zoo_mvc.tuned:TunedMVC",
        summary="ViT-S/16 with patch, attention and image heads",
        family="mvc",
        paper="Tran, Nguyen and Yearwood, MVC: A Multi-Task Vision Transformer Network for COVID-19 "
        "Diagnosis from Chest X-ray Images",
        recipes={"paper": PAPER, "fast": FAST, "scratch": {"lr": 3e-4}},
        outputs=("scores", "heatmaps"),
        needs=("regions",),
        fallback="mvc-image",
        gmacs=4.7,
    )
    return [
        mvc,
        replace(
            mvc,
            name="mvc-8",
            summary="MVC on 8-pixel patches",
            settings={"backbone": "vit_small_patch8_224.dino"},
            gmacs=22.7,
        ),
        replace(
            mvc,
            name="mvc-image",
            method="zoo_mvc.tuned:ImageOnlyMVC",
            summary="MVC with the image task alone",
            settings={"tasks": "image"},
            needs=(),
            fallback=None,
        ),
        replace(
            mvc,
            name="mvc-patch",
            summary="MVC with the patch task alone",
            settings={"tasks": "patch"},
            outputs=("heatmaps",),
            fallback=None,
        ),
    ]
