"""A training step's two passes as CUDA graphs, for batches so small that launching kernels is the cost."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from zoo.training.stages import Stage, run_stages


class _Chain(nn.Module):
    """A graph gives gradients only to the parameters of the module that it captured."""

    def __init__(self, network: nn.Module, stages: Sequence[Stage]) -> None:
        super().__init__()
        self.network = network
        self._stages = tuple(stages)

    def forward(self, value: Tensor) -> Any:
        return run_stages(self._stages, value)


class Graphed:
    """Captures the first batch's shape. A batch of another, such as an epoch's last, runs as usual."""

    def __init__(self, network: nn.Module, stages: Sequence[Stage]) -> None:
        self._network = network
        self._stages = stages
        self._shape: torch.Size | None = None

    def __call__(self, value: Tensor) -> Any:
        if self._shape is None:
            self._capture(value)
        return self._replay(value) if value.shape == self._shape else run_stages(self._stages, value)

    def _capture(self, value: Tensor) -> None:
        before = [buffer.clone() for buffer in self._network.buffers()]
        self._replay: Any = torch.cuda.make_graphed_callables(
            _Chain(self._network, self._stages), (value.clone(),), allow_unused_input=True
        )
        self._shape = value.shape
        with torch.no_grad():  # The rehearsals moved batch norm's statistics.
            for buffer, old in zip(self._network.buffers(), before, strict=True):
                buffer.copy_(old)
