"""A tensor for each image, kept on the device so that a step copies only row numbers to it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from zoo.contract.examples import Inputs
from zoo.training.batch import chunks, to_device
from zoo.training.devices import free_bytes

MEMORY_SHARE = 0.25
"""Of the device's free memory. The rest is for training."""
ROWS_A_COPY = 256


class Resident:
    """Gives what `stream` gives. Images that were not kept are streamed."""

    def __init__(self, stream: Callable[[Inputs], Tensor], device: str) -> None:
        self._stream = stream
        self._device = device
        self._rows: dict[int, int] = {}

    def __call__(self, inputs: Inputs) -> Tensor:
        rows = [self._rows.get(key, -1) for key in inputs.keys.tolist()]
        if not rows or min(rows) < 0:
            return self._stream(inputs)
        return self._kept[to_device(np.array(rows), self._device)]

    def keep(self, parts: Sequence[Inputs]) -> None:
        """Keep all of them if they fit, and otherwise none."""
        if any((part.lengths > 1).any() for part in parts):
            return
        one, count = self._stream(parts[0].take(np.arange(1))), sum(map(len, parts))
        if one.nbytes * count > MEMORY_SHARE * free_bytes(self._device):
            return
        layout = torch.channels_last if one.ndim == 4 else torch.contiguous_format
        self._kept = torch.empty(
            (count, *one.shape[1:]), dtype=one.dtype, device=one.device, memory_format=layout
        )
        start = 0
        for some in (part.take(chunk) for part in parts for chunk in chunks(len(part), ROWS_A_COPY)):
            self._kept[start : start + len(some)] = self._stream(some)
            self._rows.update(zip(some.keys.tolist(), range(start, start + len(some)), strict=True))
            start += len(some)
