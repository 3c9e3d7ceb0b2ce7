"""The output of a network's frozen stages, computed once for each image and shared among trials."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.storage.files import build_once, write_text, zoo_home
from zoo.storage.names import digest
from zoo.training.batch import chunks, load_images, to_device

BATCH = 16
"""Every batch is padded to this, because kernels may round differently for another batch size."""

DISK_SHARE = 0.25
"""Past this share of the free disk the outputs are not stored; they are then computed each time."""


class FrozenOutputs:
    """`compute` maps images to one tensor. Outputs that were not stored are computed on the spot."""

    def __init__(self, compute: Callable[[Tensor], Tensor], device: str) -> None:
        self._compute = compute
        self._device = device
        self._stored: dict[int, tuple[np.ndarray, int]] = {}
        self._seconds: dict[int, float] = {}
        self._opened: set[Path] = set()

    def __call__(self, inputs: Inputs) -> Tensor:
        places = [self._stored.get(key) for key in inputs.keys.tolist()]
        if any(place is None for place in places):
            return self._computed(inputs)
        stored = to_device(np.stack([rows[row] for rows, row in filter(None, places)]), self._device)
        return _from_storage(stored)

    def store(self, inputs: Inputs, identity: str, progress: Progress) -> float:
        """Store what is missing, under a hash of `compute`. Returns the seconds that the rest had cost."""
        folder = zoo_home() / "frozen" / identity
        folder.mkdir(parents=True, exist_ok=True)
        for part in sorted(folder.glob("[0-9a-f]" * 16)):
            self._open(part)
        keys, first = np.unique(inputs.keys, return_index=True)
        reused = sum(self._seconds.get(key, 0) for key in keys.tolist())
        missing = inputs.take(first[[key not in self._stored for key in keys.tolist()]])
        if len(missing):
            start = time.perf_counter()
            head = to_storage(self._computed(missing.take(chunks(len(missing), BATCH)[0])))
            if head[0].nbytes * len(missing) < DISK_SHARE * shutil.disk_usage(folder).free:
                part = folder / digest(missing.keys)
                self._open(build_once(part, lambda draft: self._write(draft, missing, head, start, progress)))
        return reused

    def _computed(self, inputs: Inputs) -> Tensor:
        outputs = []
        for chunk in chunks(len(inputs), BATCH):
            images = load_images(inputs.take(np.resize(chunk, BATCH)), self._device)
            outputs.append(self._compute(images)[: len(chunk)])
        return torch.cat(outputs)

    def _write(self, draft: Path, inputs: Inputs, head: np.ndarray, start: float, progress: Progress) -> None:
        # Plain writes: a full disk is then an error, where a memory map would kill the process.
        with (draft / "outputs").open("wb") as file:
            file.write(head.tobytes())
            for chunk in chunks(len(inputs), BATCH)[1:]:
                progress("frozen stages", int(chunk[0]), len(inputs))
                file.write(to_storage(self._computed(inputs.take(chunk))).tobytes())
        np.save(draft / "keys.npy", inputs.keys)
        seconds = (time.perf_counter() - start) / len(inputs)
        write_text(draft / "about.json", json.dumps([head.dtype.name, head.shape[1:], seconds]))

    def _open(self, part: Path) -> None:
        if part in self._opened:
            return
        self._opened.add(part)
        keys = np.load(part / "keys.npy").tolist()
        dtype, shape, seconds = json.loads((part / "about.json").read_text("utf-8"))
        rows = np.asarray(np.memmap(part / "outputs", dtype, "r", shape=(len(keys), *shape)))
        self._stored.update((key, (rows, row)) for row, key in enumerate(keys))
        self._seconds.update(dict.fromkeys(keys, seconds))


def to_storage(outputs: Tensor) -> np.ndarray:
    """Feature maps stay channels-last, and bfloat16, which numpy lacks, is kept as its bits."""
    outputs = outputs.permute(0, 2, 3, 1) if outputs.ndim == 4 else outputs
    return (outputs.view(torch.int16) if outputs.dtype == torch.bfloat16 else outputs).cpu().numpy()


def _from_storage(stored: Tensor) -> Tensor:
    stored = stored.view(torch.bfloat16) if stored.dtype == torch.int16 else stored
    return stored.permute(0, 3, 1, 2) if stored.ndim == 4 else stored
