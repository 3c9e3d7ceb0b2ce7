"""The output of a network's frozen stages, computed once for each image and shared among trials."""

import json
import math
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.storage.files import build_once, private_cache, write_text
from zoo.storage.names import digest
from zoo.training.batch import chunks, load_images, to_device

BATCH = 16
"""Every batch is padded to this, because kernels may round differently for another batch size."""

DISK_SHARE = 0.25
"""Past this share of the free disk the outputs are not stored; they are then computed each time."""

_DAMAGE = (OSError, ValueError, TypeError, EOFError)


@dataclass(frozen=True)
class _Row:
    """Where one image's output lies. No file is kept open: macOS allows a process only 256."""

    part: Path
    number: int
    checksum: int
    dtype: str
    shape: list[int]
    seconds: float

    def read(self, key: int) -> np.ndarray:
        count = math.prod(self.shape)
        offset = self.number * count * np.dtype(self.dtype).itemsize
        values = np.fromfile(self.part / "outputs", self.dtype, count, offset=offset).reshape(self.shape)
        if _checksum(values, key) != self.checksum:
            raise ValueError("the stored output is damaged")
        return values


class FrozenOutputs:
    """`compute` maps images to one tensor. Outputs that are missing or damaged are computed on the spot."""

    def __init__(self, compute: Callable[[Tensor], Tensor], device: str) -> None:
        self._compute = compute
        self._device = device
        self._rows: dict[int, _Row] = {}

    def __call__(self, inputs: Inputs) -> Tensor:
        found = [self._read(key) for key in inputs.keys.tolist()]
        is_stored = np.array([output is not None for output in found])
        if not is_stored.any():
            return self._computed(inputs)
        stored = _from_storage(
            to_device(np.stack([each for each in found if each is not None]), self._device)
        )
        if is_stored.all():
            return stored
        # Swapped images are new in each step and never stored, so they need no padding.
        new = self._compute(load_images(inputs.take(np.flatnonzero(~is_stored)), self._device))
        places = np.argsort(np.argsort(~is_stored, kind="stable"))
        return torch.cat([stored, new])[to_device(places, self._device)]

    def store(self, inputs: Inputs, identity: str, progress: Progress) -> float:
        """Store what is missing, under a hash of `compute`. Returns the seconds that the rest had cost."""
        folder = private_cache("frozen") / identity
        folder.mkdir(parents=True, exist_ok=True)
        keys, first = np.unique(inputs.keys, return_index=True)
        wanted = set(keys.tolist())
        for part in sorted(folder.glob("[0-9a-f]" * 16)):
            self._list_rows(part, wanted)
        reused = sum(self._rows[key].seconds for key in wanted & self._rows.keys())
        missing = inputs.take(first[[key not in self._rows for key in keys.tolist()]])
        if len(missing):
            start = time.perf_counter()
            head = to_storage(self._computed(missing.take(chunks(len(missing), BATCH)[0])))
            if head[0].nbytes * len(missing) < DISK_SHARE * shutil.disk_usage(folder).free:
                part = folder / digest(missing.keys)
                build_once(part, lambda draft: self._write(draft, missing, head, start, progress))
                self._list_rows(part, wanted)
        return reused

    def _read(self, key: int) -> np.ndarray | None:
        if (row := self._rows.get(key)) is None:
            return None
        try:
            return row.read(key)
        except _DAMAGE:
            self._rows = {key: other for key, other in self._rows.items() if other.part != row.part}
            shutil.rmtree(row.part, ignore_errors=True)  # The next trial stores it again.
            return None

    def _computed(self, inputs: Inputs) -> Tensor:
        outputs = []
        for chunk in chunks(len(inputs), BATCH):
            images = load_images(inputs.take(np.resize(chunk, BATCH)), self._device)
            outputs.append(self._compute(images)[: len(chunk)])
        return torch.cat(outputs)

    def _write(self, draft: Path, inputs: Inputs, head: np.ndarray, start: float, progress: Progress) -> None:
        index = []
        # Plain writes: a full disk is then an error, where a memory map would kill the process.
        with (draft / "outputs").open("wb") as file:
            for chunk in chunks(len(inputs), BATCH):
                progress("frozen stages", int(chunk[0]), len(inputs))
                outputs = to_storage(self._computed(inputs.take(chunk))) if chunk[0] else head
                file.write(outputs)
                for key, values in zip(inputs.keys[chunk].tolist(), outputs, strict=True):
                    index.append((key, _checksum(values, key)))
        np.save(draft / "index.npy", np.array(index, np.uint64))
        seconds = (time.perf_counter() - start) / len(inputs)
        write_text(draft / "about.json", json.dumps([head.dtype.name, head.shape[1:], seconds]))

    def _list_rows(self, part: Path, wanted: set[int]) -> None:
        with suppress(*_DAMAGE):
            dtype, shape, seconds = json.loads((part / "about.json").read_text("utf-8"))
            for number, (key, checksum) in enumerate(np.load(part / "index.npy").tolist()):
                if key in wanted:
                    self._rows[key] = _Row(part, number, checksum, dtype, shape, seconds)
            return
        shutil.rmtree(part, ignore_errors=True)


def _checksum(values: np.ndarray, key: int) -> int:
    return xxhash.xxh3_64_intdigest(values, seed=key)


def to_storage(outputs: Tensor) -> np.ndarray:
    """Feature maps stay channels-last, and bfloat16, which numpy lacks, is kept as its bits."""
    outputs = (outputs.permute(0, 2, 3, 1) if outputs.ndim == 4 else outputs).contiguous()
    return (outputs.view(torch.int16) if outputs.dtype == torch.bfloat16 else outputs).cpu().numpy()


def _from_storage(stored: Tensor) -> Tensor:
    stored = stored.view(torch.bfloat16) if stored.dtype == torch.int16 else stored
    return stored.permute(0, 3, 1, 2) if stored.ndim == 4 else stored
