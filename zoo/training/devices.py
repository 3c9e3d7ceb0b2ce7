"""Which devices there are, and what they are good at."""

import platform
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from zoo.contract.errors import InputError


def usable_devices(choice: str) -> list[str]:
    """The devices that `--device` means: `auto` and `cuda` are every visible GPU."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if choice != "cpu" else []
    present = [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if choice in ("auto", "cuda") and gpus:
        return gpus
    if choice == "auto":
        return present[:1]
    if choice not in present:
        raise InputError(f"There is no device '{choice}' here. Choose from: auto, {', '.join(present)}.")
    return [choice]


def has_bfloat16(device: str) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision(device: str, bfloat16: bool) -> AbstractContextManager[Any]:
    """Mixed precision, or else true float32: cuDNN would round convolutions to TF32."""
    if bfloat16:
        return torch.autocast(torch.device(device).type, torch.bfloat16)
    if device.startswith("cuda"):
        return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    return nullcontext()


def describe_hardware(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    if device == "cpu":
        return f"{platform.machine()} CPU, {torch.get_num_threads()} threads" + (
            ", bfloat16" if has_bfloat16(device) else ""
        )
    return f"{platform.machine()} {device.upper()}"


def rough_rate(device: str) -> float:
    """Billions of MACs a second that training reaches, as an order of magnitude."""
    if device == "cpu":
        return torch.get_num_threads() ** 0.8 * (130 if has_bfloat16(device) else 65)
    return 5000 if device.startswith("cuda") else 1000
