"""A method built on a published backbone."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from torch import nn

from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples
from zoo.contract.spec import Setting
from zoo.training.backbones import backbone_description, backbone_weights, build_backbone
from zoo.training.network_method import NetworkMethod
from zoo.training.weights import description_files

DESCRIPTION_FOLDER = "backbone"


class BackboneMethod(NetworkMethod):
    """The `backbone` setting names a network, as `backbones.py` lists. As it is, this fine-tunes it."""

    defaults: ClassVar[Mapping[str, Setting]] = {
        **NetworkMethod.defaults,
        "backbone": "resnet18.a1_in1k",
        "weights": "default",
    }
    _description: Path | None = None
    """A hub backbone's configuration files. They are saved with the model, so that it opens offline."""

    @classmethod
    def default_weights(cls, settings: Mapping[str, Any]) -> str | None:
        return backbone_weights(settings["backbone"])

    def backbone(self, outputs: int, weights: Path | None, **options: Any) -> Any:
        """The backbone with a head of this width, or with none for 0. Options go to `timm.create_model`."""
        name, size, source = (self.settings[key] for key in ("backbone", "size", "weights"))
        self._description = self._description or backbone_description(name, weights)
        size = options.pop("img_size", size)
        return build_backbone(name, outputs, size, weights, source, self._description, **options)

    def build(self, weights: Path | None) -> nn.Module:
        return self.backbone(len(self.task.classes), weights)

    def start(self, train: Examples, val: Examples) -> bool:
        """With `epochs=0`, the owner of a finished model expects its score, and not a refitted head's."""
        is_finished = (
            getattr(self.network, "has_loaded_head", False) and self.settings["weights"] != "default"
        )
        if is_finished and self._probes and not self.settings["epochs"] and self.settings["tuned_stages"]:
            raise ContractError(
                "its weights have a head for this many classes, which the probe would replace, even with "
                "epochs=0. To score that model as it is, use `zoo evaluate`. "
                "For a new head on its features, add tuned_stages=0"
            )
        return super().start(train, val)

    def save(self, folder: Path) -> None:
        super().save(folder)
        for file in description_files(self._description) if self._description else []:
            (folder / DESCRIPTION_FOLDER).mkdir(exist_ok=True)
            shutil.copyfile(file, folder / DESCRIPTION_FOLDER / file.name)

    def load(self, folder: Path) -> None:
        self._description = folder / DESCRIPTION_FOLDER if (folder / DESCRIPTION_FOLDER).is_dir() else None
        super().load(folder)
