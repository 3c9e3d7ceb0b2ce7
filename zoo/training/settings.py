"""The loop's settings. The defaults suit a small network that trains from scratch."""

from collections.abc import Mapping
from typing import Any

from zoo.contract.errors import InputError, suggestion
from zoo.contract.spec import Setting

LOOP_DEFAULTS: Mapping[str, Setting] = {
    "size": 224,
    "epochs": 10,
    "batch_size": 16,
    "optimiser": "adamw",
    "lr": 1e-3,
    "momentum": 0.9,
    "weight_decay": 0.01,
    "schedule": "cosine",
    "final_lr": 0.0,
    "warmup": 0.5,
    "clip": 0.0,
    "augment": "affine",
    "mixup": 0.0,
    "sees": "whole",
    "swap": 0.0,
    "freeze": False,
    "tuned_stages": 1,
    "probe": False,
    "checkpoint": "best",
    "precision": "auto",
}

CHOICES = {
    "optimiser": ("adamw", "adam", "sgd"),
    "schedule": ("cosine", "constant"),
    "sees": ("whole", "lungs", "outside"),
    "checkpoint": ("best", "last"),
    "precision": ("auto", "float32"),
}


def check_settings(settings: Mapping[str, Any], choices: Mapping[str, tuple[str, ...]]) -> None:
    for key, allowed in choices.items():
        if settings[key] not in allowed:
            raise InputError(f"'{settings[key]}' is no {key}. {suggestion(settings[key], allowed)}")
    for key, default in LOOP_DEFAULTS.items():
        if type(default) in (int, float) and settings[key] < 0:
            raise InputError(f"{key} cannot be negative, and is {settings[key]}.")
    for key in ("batch_size", "lr"):
        if settings[key] == 0:
            raise InputError(f"{key} must be above 0.")
    if settings["swap"] > 1:
        raise InputError(f"swap is a share of the images, from 0 to 1, and is {settings['swap']}.")
    if settings["swap"] and settings["sees"] == "outside":
        raise InputError(
            "swap cannot go with sees=outside: it would see only a chest that is not the label's."
        )
