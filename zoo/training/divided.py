"""A network cut in two: frozen stages, whose outputs can be stored, and the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.data.cache import VERSION as PIXELS_VERSION
from zoo.storage.names import digest
from zoo.training.batch import to_device, to_images
from zoo.training.devices import precision
from zoo.training.frozen import FrozenOutputs, to_storage
from zoo.training.graphs import Graphed
from zoo.training.resident import Resident
from zoo.training.rewrites import rewritten
from zoo.training.stages import Stage, network_stages, run_stages


class Divided:
    def __init__(
        self,
        network: nn.Module,
        normalise: Callable[[Tensor], Tensor],
        frozen: int,
        device: str,
        bfloat16: bool,
        graphs: bool = False,
    ) -> None:
        self.network = network
        self.frozen = frozen
        self.entry = nn.Identity()
        """The frozen stages' output passes through it, so that Grad-CAM can watch that too."""
        self._normalise = normalise
        self._stages = network_stages(network)
        self._device = device
        self._bfloat16 = bfloat16
        self._trained: list[Stage] = [self.entry, *self._stages[frozen:]] if frozen else [network]
        self._graphed = Graphed(network, self._trained) if graphs else None
        self._stored = FrozenOutputs(self._run_frozen, device)
        self._outputs = Resident(self._stored, device)
        self._pixels = Resident(lambda inputs: to_device(inputs.images(), device), device)

    def images(self, inputs: Inputs) -> Tensor:
        return to_images(self._pixels(inputs))

    def run(self, source: Inputs | Tensor) -> Any:
        """The network's output for images, or for unchanged inputs, whose frozen part may be stored."""
        if self.frozen:
            value = self._outputs(source) if isinstance(source, Inputs) else self._run_frozen(source)
        else:
            value = self._normalise(self.images(source) if isinstance(source, Inputs) else source)
        graphed = self._graphed if self.network.training and torch.is_grad_enabled() else None
        with self._running(graphs=graphed is not None):
            return graphed(value) if graphed else run_stages(self._trained, value)

    def keep_on_device(self, parts: Sequence[Inputs], stored: Sequence[Inputs]) -> None:
        """The pixels of `parts`, and the frozen outputs of `stored`."""
        self._pixels.keep(parts)
        if self.frozen and (stored := [part for part in stored if len(part)]):
            self._outputs.keep(stored)

    def store(self, inputs: Inputs, progress: Progress) -> float:
        """Keep the frozen outputs of these images. Returns the seconds that reuse saved."""
        if not self.frozen or (inputs.lengths > 1).any():
            return 0
        # Stages are known by what they make of fixed noise, so two methods on one backbone share them.
        noise = torch.rand(1, 1, inputs.size, inputs.size, generator=torch.Generator().manual_seed(0))
        fingerprint = digest(PIXELS_VERSION, to_storage(self._run_frozen(to_device(noise, self._device))))
        return self._stored.store(inputs, fingerprint, progress)

    @contextmanager
    def _running(self, graphs: bool = False) -> Iterator[None]:
        rewrites = rewritten(self.network) if self._device == "cpu" else nullcontext()
        with precision(self._device, self._bfloat16, graphs), rewrites:
            yield

    @torch.no_grad()
    def _run_frozen(self, images: Tensor) -> Tensor:
        training = [layer for layer in self.network.modules() if layer.training]
        for layer in training:
            layer.training = False
        with self._running():
            outputs = run_stages(self._stages[: self.frozen], self._normalise(images))
        for layer in training:
            layer.training = True
        return outputs.bfloat16() if self._bfloat16 else outputs
