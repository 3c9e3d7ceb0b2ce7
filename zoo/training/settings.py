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
    "freeze": False,
    "tuned_stages": 1,
    "probe": False,
    "checkpoint": "best",
    "precision": "auto",
}

CHOICES = {
    "optimiser": ("adamw", "adam", "sgd"),
    "schedule": ("cosine", "constant"),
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
