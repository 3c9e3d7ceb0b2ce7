"""Which devices there are, and what they are good at."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psutil
import torch

from zoo.contract.errors import InputError
from zoo.training.kernels import QuickerKernels, suits_this_cpu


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


@contextmanager
def precision(device: str, bfloat16: bool, graphs: bool = False) -> Iterator[None]:
    """Mixed precision, or else true float32: cuDNN would round convolutions to TF32."""
    with ExitStack() as stack:
        if bfloat16:
            # A graph would go on reading the cached casts of the first step's weights.
            stack.enter_context(
                torch.autocast(torch.device(device).type, torch.bfloat16, cache_enabled=not graphs)
            )
        elif device.startswith("cuda"):
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        if device == "cpu" and suits_this_cpu():
            stack.enter_context(QuickerKernels(bfloat16))
        yield


def free_bytes(device: str) -> int:
    if device.startswith("cuda"):
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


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
