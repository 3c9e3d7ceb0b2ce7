"""timm's loader and optimiser. The augmentation, label smoothing and four workers are `train.py`'s."""

from functools import partial
from typing import Any

import numpy as np
import torch
from task import Images, Task, fine_tune
from timm.data import create_loader
from timm.optim import create_optimizer_v2

MIRROR_ONLY = {"scale": (1.0, 1.0), "ratio": (1.0, 1.0), "color_jitter": None}


def scores(task: Task, name: str, weights: str) -> np.ndarray:
    network, workers = task.network(name, weights, task.classes), task.workers if task.tuned else 4

    def loader(samples: list[tuple[str, int]], **options: Any) -> Any:
        images: Any = Images(samples, task.size)
        return create_loader(
            images,
            (3, task.size, task.size),
            task.batch_size,
            mean=network.pretrained_cfg["mean"],
            std=network.pretrained_cfg["std"],
            crop_pct=1.0,
            crop_mode="squash",
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=task.tuned and task.device != "cpu",
            device=torch.device(task.device),
            **options,
        )

    train = loader(task.train, is_training=True, **(MIRROR_ONLY if task.same else {}))
    fused: dict[str, Any] = {"fused": True} if task.tuned else {}
    optimiser = create_optimizer_v2(network, "adamw", lr=task.lr, weight_decay=2e-5, **fused)
    loaders = train, loader(task.val), loader(task.test)
    return fine_tune(task, network, optimiser, loaders, smoothing=0 if task.same else 0.1)


if __name__ == "__main__":
    task = Task.read()
    task.write(partial(scores, task))
