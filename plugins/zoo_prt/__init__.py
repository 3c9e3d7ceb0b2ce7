"""PRT: pre-text representation transfer, fused with a dictionary classifier."""

import zoo

# Our reading: the text gives the method, but no optimiser, epochs or learning rates. No choice is left to
# validation data, since the method is about having few labels.
PAPER: zoo.Settings = {
    "optimiser": "sgd",
    "momentum": 0.9,
    "weight_decay": 0.0,
    "schedule": "constant",
    "warmup": 0.0,
    "batch_size": 16,
    "augment": "none",
    "pretext_lr": 3e-4,
    "pretext_epochs": 15,
    "lr": 3e-4,
    "epochs": 7,
    "ridge_search": False,
    "checkpoint": "last",
    "precision": "float32",
}
FAST: zoo.Settings = {
    "freeze": True,
    "probe": True,
    "augment": "none",
    "warmup": 0.2,
    "pretext_lr": 3e-5,
    "pretext_epochs": 1,
    "lr": 8e-4,
    "head_lr_factor": 1.0,
    "epochs": 2,
}
SCRATCH: zoo.Settings = {"pretext_epochs": 2, "lr": 3e-4}


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        zoo.MethodSpec(
            "prt",
            method="zoo_prt.method:PRT",
            summary="Adapts a backbone on clusters of unlabelled images, then fuses it with a dictionary",
            paper="Pre-text Representation Transfer for Deep Learning with Limited & Imbalanced Data "
            "(arXiv 2301.08888)",
            recipes={"paper": PAPER, "fast": FAST, "scratch": SCRATCH},
            handles=(),
            uses_pool=True,
            keeps_training_data=True,
            gmacs=8.2,
        )
    ]
