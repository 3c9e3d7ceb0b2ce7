"""MONAI's transforms. Tuned: one `CacheDataset` for all networks, on the device, and a thread loader."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from monai import data, transforms
from task import Task, fine_tune
from torch import Tensor


class Normalised:
    """Grey batches as the three channels that a network expects."""

    def __init__(self, loader: Any, network: Any, device: str) -> None:
        self.loader, self.device = loader, device
        self.mean, self.std = (
            torch.tensor(network.pretrained_cfg[key], device=device).view(3, 1, 1) for key in ("mean", "std")
        )

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for batch in self.loader:
            yield (batch["image"].as_subclass(Tensor).to(self.device) - self.mean) / self.std, batch["label"]


def to_grey(image: Any) -> Any:
    return image.convert("L")


def loader(task: Task, samples: list[tuple[str, int]], training: bool) -> Any:
    # MONAI's readers would lay a chest on its side.
    dicom = samples[0][0].endswith(".dcm")
    reader = data.PydicomReader(swap_ij=False) if dicom else data.PILReader(to_grey, reverse_indexing=False)
    steps = [
        transforms.LoadImaged("image", reader=reader, ensure_channel_first=True),
        transforms.Resized("image", (task.size, task.size)),
        transforms.ScaleIntensityd("image"),
        *([transforms.EnsureTyped("image", device=task.device, track_meta=False)] if task.tuned else []),
        *([transforms.RandFlipd("image", prob=0.5, spatial_axis=1)] if training and task.mirrors else []),
    ]
    items, steps = [{"image": path, "label": label} for path, label in samples], transforms.Compose(steps)
    options = {"batch_size": task.batch_size, "shuffle": training, "drop_last": training}
    if not task.tuned:
        return data.DataLoader(data.Dataset(items, steps), **options)
    cached = data.CacheDataset(items, steps, num_workers=os.cpu_count(), copy_cache=False, progress=False)
    return data.ThreadDataLoader(cached, num_workers=0, **options)


def main() -> None:
    task = Task.read()
    loaders = [loader(task, part, part is task.train) for part in (task.train, task.val, task.test)]
    data.set_track_meta(not task.tuned)

    def scores(name: str, weights: str) -> np.ndarray:
        network = task.network(name, weights, task.classes)
        optimiser = torch.optim.AdamW(network.parameters(), task.lr, fused=task.tuned or None)
        return fine_tune(
            task, network, optimiser, tuple(Normalised(each, network, task.device) for each in loaders)
        )

    task.write(scores)


if __name__ == "__main__":
    main()
