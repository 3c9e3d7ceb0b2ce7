"""What a peer is asked to do, and the plain PyTorch that the peers share. They import nothing of chestzoo.

A peer reads `task.json` in its working folder, and leaves `scores.npy`: (networks, test samples, classes).
One that fine-tunes also leaves `validation.json`: each epoch's AU-ROC.
"""

import copy
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

Batches = Iterable[tuple[Tensor, Tensor]]
MOST_ROUNDS = 3


@dataclass(frozen=True)
class Task:
    train: list[tuple[str, int]]
    val: list[tuple[str, int]]
    test: list[tuple[str, int]]
    classes: int
    networks: list[tuple[str, str]]
    """Each one's name in timm, and its file of weights."""
    size: int
    epochs: int
    batch_size: int
    seed: int
    device: str
    lr: float
    mirrors: bool
    frozen: list[str]
    """The names of the parameters that do not train."""
    goal: float | None
    """A validation AU-ROC to stop at. Until then the schedule repeats, up to `MOST_ROUNDS` times."""
    tuned: bool
    workers: int

    @classmethod
    def read(cls) -> Task:
        task = cls(**json.loads(Path("task.json").read_text("utf-8")))
        torch.manual_seed(task.seed)
        torch.backends.cudnn.benchmark = task.tuned
        if task.tuned and task.device == "cpu" and not torch.cpu._is_amx_tile_supported():
            # In bfloat16 without AMX, timm's plain attention is the faster one.
            timm.layers.set_fused_attn(not torch.cpu._is_avx512_bf16_supported())
        return task

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.tuned else torch.contiguous_format

    def autocast(self) -> torch.autocast:
        kind = torch.device(self.device).type
        native = (
            torch.cuda.is_bf16_supported(False) if kind == "cuda" else torch.cpu._is_avx512_bf16_supported()
        )
        return torch.autocast(kind, torch.bfloat16, enabled=self.tuned and native)

    def timm_options(self, name: str, weights: str) -> dict[str, Any]:
        config: Any = timm.get_pretrained_cfg(name)
        size = {"img_size": self.size} if config.fixed_input_size else {}
        return {"pretrained_cfg_overlay": {"file": weights, "custom_load": False}, **size}

    def network(self, name: str, weights: str, outputs: int) -> Any:
        network: Any = timm.create_model(
            name, pretrained=True, num_classes=outputs, **self.timm_options(name, weights)
        )
        for parameter in self.frozen if outputs else ():
            network.get_parameter(parameter).requires_grad_(False)
        return network.to(self.device, memory_format=self.layout)

    def write(self, scores_of: Callable[[str, str], np.ndarray]) -> None:
        np.save("scores.npy", np.stack([scores_of(*network) for network in self.networks]))


def open_image(path: str, size: int) -> Image.Image:
    """A DICOM is windowed and shrunk at once, so that no later step works at full size."""
    if not path.endswith(".dcm"):
        return Image.open(path).convert("RGB")
    import pydicom

    dataset = pydicom.dcmread(path)
    small = Image.fromarray(dataset.pixel_array.astype(np.float32)).resize((size, size), reducing_gap=2)
    grey = (np.asarray(small) - float(dataset.WindowCenter)) / float(dataset.WindowWidth) + 0.5
    return Image.fromarray((255 * grey.clip(0, 1)).astype(np.uint8)).convert("RGB")


class Images(torch.utils.data.Dataset):
    """Decodes a file each time that it is asked for."""

    def __init__(self, samples: list[tuple[str, int]], size: int, transform: Any = None) -> None:
        self.samples, self.size, self.transform = samples, size, transform

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.samples[index]
        return self.transform(open_image(path, self.size)), label


@torch.inference_mode()
def outputs(task: Task, network: nn.Module, batches: Batches) -> Tensor:
    network.eval()
    with task.autocast():
        found = [network(images.to(task.device, memory_format=task.layout)) for images, _ in batches]
    return torch.cat(found).float().cpu()


def macro_auroc(scores: Tensor, truth: Tensor) -> float:
    pairs = [own[truth == index, None] > own[truth != index] for index, own in enumerate(scores.T)]
    return torch.stack([each.float().mean() for each in pairs]).nanmean().item()


def fine_tune(
    task: Task, network: nn.Module, optimiser: torch.optim.Optimizer, loaders: tuple[Any, ...]
) -> np.ndarray:
    """Train under a cosine schedule, and predict with the epoch of the best validation AU-ROC."""
    train, val, test = loaders
    schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, task.epochs * len(train))
    truth, history, best_state = torch.tensor([label for _, label in task.val]), [], {}
    for _ in range(task.epochs * (MOST_ROUNDS if task.goal else 1)):
        network.train()
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
                layer.eval()
        for images, labels in train:
            with task.autocast():
                logits = network(images.to(task.device, memory_format=task.layout, non_blocking=True))
                loss = nn.functional.cross_entropy(logits, labels.to(task.device, non_blocking=True))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        history.append(macro_auroc(outputs(task, network, val).softmax(1), truth))
        if history[-1] >= max(history):
            best_state = copy.deepcopy(network.state_dict())
        if task.goal and history[-1] >= task.goal:
            break
    Path("validation.json").write_text(json.dumps(history), "utf-8")
    network.load_state_dict(best_state)
    return outputs(task, network, test).softmax(1).numpy()
