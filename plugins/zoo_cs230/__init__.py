"""The four small convolutional networks of a Stanford CS230 project."""

import zoo

PAPER: zoo.Settings = {
    "optimiser": "sgd",
    "lr": 1e-3,
    "momentum": 0.9,
    "weight_decay": 1e-5,
    "batch_size": 32,
    "schedule": "constant",
    "warmup": 0.0,
    "augment": "none",
    "checkpoint": "last",
    "precision": "float32",
    "report_training_accuracy": True,
}
FAST: zoo.Settings = {"size": 128, "lr": 3e-4, "epochs": 8, "augment": "none"}

NETWORKS = [
    # model, the paper's epochs, billions of MACs at 224 px, summary
    ("c", 15, 0.21, "Three blocks with a projected skip"),
    ("baseline", 10, 0.35, "Four convolutions and three linear layers"),
    ("a", 20, 0.5, "Three residual blocks"),
    ("b", 15, 3.1, "A convolution and three wider residual blocks"),
]


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        zoo.MethodSpec(
            f"cs230-{model}",
            method="zoo_cs230.networks:CS230",
            summary=summary,
            family="cs230",
            paper="Maniyar, Karra and Subramanian, Predicting COVID-19 in Chest X-Ray Images",
            settings={"model": model, "size": 256},
            recipes={"paper": {**PAPER, "epochs": epochs}, "fast": FAST},
            outputs=("scores", "heatmaps"),
            gmacs=gmacs,
        )
        for model, epochs, gmacs, summary in NETWORKS
    ]
