"""Which devices work, and in which precision."""

import platform
import shutil
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from zoo.contract.errors import InputError
from zoo.training.kernels import LinearAsConvolution, is_zen

LEAST_FREE_BYTES = 2**29
"""A card with less is full: another program holds it."""


def find_devices(choice: str) -> tuple[list[str], list[str]]:
    """The devices that `--device` means, and sentences that say why a GPU was passed over."""
    if choice == "cpu":
        return ["cpu"], []
    with warnings.catch_warnings(action="ignore"):  # The trial kernel gives the same reason as an error.
        cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    gpus = [*cards, *(["mps"] if torch.backends.mps.is_available() else [])]
    wanted = [gpu for gpu in gpus if choice in ("auto", gpu, gpu.partition(":")[0])]
    faults = {gpu: _fault(gpu) for gpu in wanted}
    notes = [f"{gpu} cannot be used: {fault}." for gpu, fault in faults.items() if fault]
    if not gpus and not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
        notes.append(
            "This machine has an NVIDIA driver, but this torch was built without CUDA, as PyPI's is on "
            "Windows. https://pytorch.org/get-started gives the command for one with it."
        )
    if usable := [gpu for gpu, fault in faults.items() if not fault]:
        return usable, notes
    if choice == "auto":
        return ["cpu"], notes
    if not wanted:
        notes.insert(0, f"There is no device '{choice}' here.")
    others = ["auto", *(gpu for gpu in gpus if gpu not in wanted), "cpu"]
    raise InputError(" ".join([*notes, f"Choose from: {', '.join(others)}."]))


def _fault(device: str) -> str:
    """Why a small convolution and matrix product fail on the device, or nothing if they work."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 8, 8, 8, device=device)
            if (F.conv2d(ones, ones) @ ones[0, 0, :1]).sum().item() != 8**4:
                return "it gave a wrong result"
        if device.startswith("cuda"):
            torch.cuda.empty_cache()
            if (free := torch.cuda.mem_get_info(device)[0]) < LEAST_FREE_BYTES:
                return f"only {free >> 20} MiB of its memory is free"
    except Exception as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return ""


def use_device(device: str) -> None:
    """Call before a method runs in this process."""
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)
    if device.startswith("cuda"):
        # cuDNN would round float32 to TF32, in the backward pass too.
        # The older switch is set too, or `cudnn.flags()` would raise in a plugin at their disagreement.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]


@contextmanager
def deterministic_kernels() -> Iterator[None]:
    """Make a GPU repeat its results, for each operation that has such a kernel. It is slower."""
    before = torch.are_deterministic_algorithms_enabled()
    warned_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        # Under `warn_only`, fused attention would keep its backward pass, which does not repeat.
        with warnings.catch_warnings(), sdpa_kernel(SDPBackend.MATH):
            warnings.filterwarnings("ignore", ".*does not have a deterministic implementation")
            yield
    finally:
        torch.use_deterministic_algorithms(before, warn_only=warned_only)


def training_dtype(device: str) -> torch.dtype:
    """The quickest type that the hardware has. On a CPU, emulated bfloat16 is slower than float32."""
    if device.startswith("cuda"):
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device == "mps" or (device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")):
        return torch.bfloat16
    return torch.float32


def precision(device: str, dtype: torch.dtype) -> AbstractContextManager[object]:
    """The context for a forward pass."""
    if dtype != torch.float32:
        return torch.autocast(torch.device(device).type, dtype)
    return LinearAsConvolution() if is_zen(device) else nullcontext()


def describe_hardware(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    if device == "cpu":
        bfloat16 = ", bfloat16" * (training_dtype(device) == torch.bfloat16)
        return f"{platform.machine()} CPU, {torch.get_num_threads()} threads{bfloat16}"
    return f"{platform.machine()} {device.upper()}"


def rough_rate(device: str) -> float:
    """Billions of MACs a second that training reaches, as an order of magnitude."""
    if device == "cpu":
        return torch.get_num_threads() ** 0.8 * (130 if training_dtype(device) == torch.bfloat16 else 65)
    return 5000 if device.startswith("cuda") else 1000
