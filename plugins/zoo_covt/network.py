"""COVT: DeiT, with the layers of `layers.py` put in."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from timm.models import VisionTransformer
from torch import nn

import zoo
from zoo_covt.imitation import PIXELS_TO_IMITATE_ON, imitate
from zoo_covt.layers import PooledMlp, Stem


class COVT(zoo.BackboneMethod):
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "stem": True,
        "pooled_branch": True,
        "imitate": False,
    }

    def build(self, weights: Path | None) -> nn.Module:
        deit = self.backbone(len(self.task.classes), weights, dynamic_img_size=False)
        if not isinstance(deit, VisionTransformer):
            raise zoo.ContractError(
                f"the backbone must be one of timm's ViTs, and {self.settings['backbone']} is not"
            )
        self._pretrained_embedding = deit.patch_embed if weights and self.settings["stem"] else None
        if self.settings["stem"]:
            deit.patch_embed = Stem(deit.embed_dim)
        if self.settings["pooled_branch"]:
            for block in deit.blocks:
                block.mlp = PooledMlp(
                    block.get_submodule("mlp"), deit.embed_dim, zero_init=weights is not None
                )
        return deit

    def start(self, train: zoo.Examples, val: zoo.Examples) -> bool:
        if self.settings["imitate"] and self._pretrained_embedding is not None:
            count = min(len(train), max(2, PIXELS_TO_IMITATE_ON // train.inputs.size**2))
            some = train.take(np.arange(count))
            images = self.normalise(self.batch(some).images)
            network: Any = self.network
            imitate(network.patch_embed, images, self._pretrained_embedding.to(self.device)(images))
        return super().start(train, val)
