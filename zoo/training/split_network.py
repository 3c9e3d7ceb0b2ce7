"""A network cut in two: frozen stages, whose outputs can be stored, and the rest."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.data.cache import VERSION as PIXELS_VERSION
from zoo.storage.names import digest
from zoo.training.batch import load_images, to_device
from zoo.training.devices import precision
from zoo.training.frozen import FrozenOutputs, to_storage
from zoo.training.lungs import LUNGS
from zoo.training.stages import Stage, network_stages, run_stages


class SplitNetwork:
    def __init__(
        self,
        network: nn.Module,
        normalise: Callable[[Tensor], Tensor],
        device: str,
        frozen: int = 0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.network, self.frozen, self.dtype = network, frozen, dtype
        self.entry, self.exit = nn.Identity(), nn.Identity()
        """What goes into and comes out of the trained stages passes through these, for hooks to watch."""
        self._normalise, self._device = normalise, device
        stages: list[Stage] = network_stages(network) if frozen else [network]
        self._frozen: list[Stage] = stages[:frozen]
        self._trained: list[Stage] = [self.entry, *stages[frozen:]] if frozen else stages
        self._stored = FrozenOutputs(self._run_frozen, device)
        self._sources = WeakIdKeyDictionary()

    def load(self, inputs: Inputs) -> Tensor:
        """The images on the device. While that tensor is unchanged, its stored outputs stand in for it."""
        images = load_images(inputs, self._device)
        if self.frozen:
            self._sources[images] = inputs, images._version  # The version counts changes made in place.
        return images

    def __call__(self, images: Tensor) -> object:
        if not self.frozen:
            value = self._normalise(images)
        else:
            inputs, version = self._sources.get(images, (None, None))
            value = self._stored(inputs) if version == images._version else self._run_frozen(images)
        return self.exit(run_stages(self._trained, value))

    def store(self, inputs: Inputs, progress: Progress) -> float:
        """Keep the frozen outputs of these images and other views. Returns the seconds that reuse saved."""
        if not self.frozen or (inputs.lengths > 1).any():
            return 0
        # The cache key is the frozen stages' output for a fixed random image, so methods can share them.
        noise = torch.rand(1, 1, inputs.size, inputs.size, generator=torch.Generator().manual_seed(0))
        # With a black margin, so that a `normalise` that crops to what is visible gets a key of its own.
        noise[..., : inputs.size // 4, :] = noise[..., : inputs.size // 8] = 0
        key = digest(
            PIXELS_VERSION, inputs.size, to_storage(self._run_frozen(to_device(noise, self._device)))
        )
        views = [inputs, *(images for name, images in inputs.extra.items() if name != LUNGS)]
        return sum(self._stored.store(each, key, progress) for each in views)

    @torch.no_grad()
    def _run_frozen(self, images: Tensor) -> Tensor:
        training = [layer for layer in self.network.modules() if layer.training]
        for layer in training:
            layer.training = False
        with precision(self._device, self.dtype):
            outputs = run_stages(self._frozen, self._normalise(images))
        for layer in training:
            layer.training = True
        # Half the bytes to store. Not so for float16, whose range a transformer's tokens may exceed.
        return outputs.bfloat16() if self.dtype == torch.bfloat16 else outputs
