"""A network cut in two: frozen stages, whose outputs can be stored, and the rest."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.data.cache import VERSION as PIXELS_VERSION
from zoo.storage.names import digest
from zoo.training.batch import load_images, to_device
from zoo.training.devices import precision
from zoo.training.frozen import FrozenOutputs, to_storage
from zoo.training.stages import Stage, network_stages, run_stages


class Divided:
    def __init__(
        self,
        network: nn.Module,
        normalise: Callable[[Tensor], Tensor],
        frozen: int,
        device: str,
        bfloat16: bool,
    ) -> None:
        self.network = network
        self.frozen = frozen
        self.entry = nn.Identity()
        """The frozen stages' output passes through it, so that Grad-CAM can watch that too."""
        self._normalise = normalise
        self._stages = network_stages(network)
        self._device = device
        self._bfloat16 = bfloat16
        self._outputs = FrozenOutputs(self._run_frozen, device)

    def run(self, source: Inputs | Tensor) -> Any:
        """The network's output for images, or for unchanged inputs, whose frozen part may be stored."""
        if self.frozen:
            value = self._outputs(source) if isinstance(source, Inputs) else self._run_frozen(source)
            stages: list[Stage] = [self.entry, *self._stages[self.frozen :]]
        else:
            value = self._normalise(
                load_images(source, self._device) if isinstance(source, Inputs) else source
            )
            stages = [self.network]
        with precision(self._device, self._bfloat16):
            return run_stages(stages, value)

    def store(self, inputs: Inputs, progress: Progress) -> float:
        """Keep the frozen outputs of these images. Returns the seconds that reuse saved."""
        if not self.frozen or (inputs.lengths > 1).any():
            return 0
        # Stages are known by what they make of fixed noise, so two methods on one backbone share them.
        noise = torch.rand(1, 1, inputs.size, inputs.size, generator=torch.Generator().manual_seed(0))
        fingerprint = digest(PIXELS_VERSION, to_storage(self._run_frozen(to_device(noise, self._device))))
        return self._outputs.store(inputs, fingerprint, progress)

    @torch.no_grad()
    def _run_frozen(self, images: Tensor) -> Tensor:
        training = [layer for layer in self.network.modules() if layer.training]
        for layer in training:
            layer.training = False
        with precision(self._device, self._bfloat16):
            outputs = run_stages(self._stages[: self.frozen], self._normalise(images))
        for layer in training:
            layer.training = True
        return outputs.bfloat16() if self._bfloat16 else outputs
