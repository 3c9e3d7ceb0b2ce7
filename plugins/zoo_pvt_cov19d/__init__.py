"""PVT-COV19D: a pyramid vision transformer that votes on a CT scan from slices drawn near its middle."""

import zoo

# The released code keeps its best validation epoch, as the loop does by default.
PAPER: zoo.Settings = {
    "optimiser": "adamw",
    "lr": 1e-4,
    "weight_decay": 0.01,
    "schedule": "constant",
    "warmup": 0.0,
    "epochs": 60,
    "batch_size": 16,
    "augment": "pvt",
    "precision": "float32",
}
FAST: zoo.Settings = {"freeze": True, "tuned_stages": 1, "augment": "none", "epochs": 4, "lr": 2e-4}
SCRATCH: zoo.Settings = {"lr": 3e-4, "augment": "none", "clip": 1.0}


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        zoo.MethodSpec(
            "pvt-cov19d",
            method="zoo_pvt_cov19d.extensions:AnyTaskPVT",
            summary="PVTv2-B2 with ten votes over a scan's slices",
            paper="PVT-COV19D: Pyramid Vision Transformer for COVID-19 Diagnosis",
            recipes={"paper": PAPER, "fast": FAST, "scratch": SCRATCH},
            outputs=("scores", "decisions"),
            handles=("multilabel", "scans"),
            gmacs=4.0,
        )
    ]
