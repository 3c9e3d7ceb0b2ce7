"""A method built on a published backbone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from torch import nn

from zoo.contract.spec import Setting
from zoo.training.backbones import backbone_weights, build_backbone
from zoo.training.network_method import NetworkMethod


class BackboneMethod(NetworkMethod):
    """The `backbone` setting names a timm model or `torchvision/NAME`. As it is, this fine-tunes it."""

    defaults: ClassVar[Mapping[str, Setting]] = {
        **NetworkMethod.defaults,
        "backbone": "resnet18.a1_in1k",
        "weights": "default",
    }

    @classmethod
    def default_weights(cls, settings: Mapping[str, Any]) -> str | None:
        return backbone_weights(settings["backbone"])

    def backbone(self, outputs: int, weights: Path | None, **options: Any) -> Any:
        """The backbone with a head of this width, or with none for 0. Options go to `timm.create_model`."""
        name, size, source = (self.settings[key] for key in ("backbone", "size", "weights"))
        return build_backbone(name, outputs, options.pop("img_size", size), weights, source, **options)

    def build(self, weights: Path | None) -> nn.Module:
        return self.backbone(len(self.task.classes), weights)
