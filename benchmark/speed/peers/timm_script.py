"""timm's loader and optimiser. Untuned, it has `train.py`'s four workers."""

from functools import partial
from typing import Any

import numpy as np
import torch
from task import Images, Task, fine_tune
from timm.data import create_loader
from timm.optim import create_optimizer_v2

NO_CROP = {"scale": (1.0, 1.0), "ratio": (1.0, 1.0), "color_jitter": None}
WHOLE_IMAGE = {"crop_pct": 1.0, "crop_mode": "squash"}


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
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=task.tuned and task.device != "cpu",
            device=torch.device(task.device),
            **options,
        )

    train = loader(task.train, is_training=True, hflip=0.5 * task.mirrors, **NO_CROP)
    held_out = [loader(part, **WHOLE_IMAGE) for part in (task.val, task.test)]
    fused: dict[str, Any] = {"fused": True} if task.tuned else {}
    optimiser = create_optimizer_v2(network, "adamw", lr=task.lr, weight_decay=2e-5, **fused)
    return fine_tune(task, network, optimiser, (train, *held_out))


if __name__ == "__main__":
    task = Task.read()
    task.write(partial(scores, task))
