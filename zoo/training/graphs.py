"""Both passes of a step as one CUDA graph. At a small batch, a GPU mostly waits for Python."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map

from zoo.training.batch import Batch

REHEARSALS = 2
"""Ordinary steps for each shape of batch, in which cuDNN and cuBLAS set themselves up."""


@dataclass(frozen=True)
class _Recording:
    """A graph works on fixed addresses: it reads `inputs`, and writes `loss` and `gradients`."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor
    gradients: list[Tensor | None]


class Replayed:
    """Calls like `both_passes`, which returns a batch's loss and leaves the parameters' gradients."""

    def __init__(self, both_passes: Callable[[Batch], Tensor], parameters: Iterable[nn.Parameter]) -> None:
        self._both_passes, self._parameters = both_passes, list(parameters)
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._rehearsed = Counter[object]()
        self._recordings: dict[object, _Recording] = {}
        self._needs_host = False

    def __call__(self, batch: Batch) -> Tensor:
        if self._needs_host:
            return self._both_passes(batch)
        shapes = tuple(each.shape for each in _tensors(batch))
        if self._rehearsed[shapes] < REHEARSALS:
            self._rehearsed[shapes] += 1
            return self._rehearse(batch)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record(batch)
        recording = self._recordings[shapes]
        for fixed, given in zip(recording.inputs, _tensors(batch), strict=True):
            fixed.copy_(given)
        recording.graph.replay()
        for parameter, gradient in zip(self._parameters, recording.gradients, strict=True):
            parameter.grad = gradient
        return recording.loss.clone()

    def _rehearse(self, batch: Batch) -> Tensor:
        """Also notices what a graph cannot repeat: reading a value back, or drawing one on the CPU."""
        random_state = torch.get_rng_state()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings(record=True, action="always") as said:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                loss = self._both_passes(batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.current_stream().wait_stream(self._stream)
        reads_back = any("called a synchronizing" in str(each.message) for each in said)
        self._needs_host = reads_back or not torch.equal(random_state, torch.get_rng_state())
        return loss

    def _record(self, batch: Batch) -> _Recording:
        fixed = Batch(**tree_map(lambda each: None if each is None else each.clone(), vars(batch)))
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), self._pool, self._stream):
            loss = self._both_passes(fixed)
        return _Recording(graph, _tensors(fixed), loss, [each.grad for each in self._parameters])


def _tensors(batch: Batch) -> list[Tensor]:
    return [each for each in tree_leaves(vars(batch)) if each is not None]
