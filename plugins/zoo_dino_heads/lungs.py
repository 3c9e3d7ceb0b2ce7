"""dino-lungs: dino-heads on the lungs alone, with their place, size and brightness taken away."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

import zoo
from zoo_dino_heads.lung_box import cropped, lung_box, uncropped
from zoo_dino_heads.method import DinoHeads
from zoo_dino_heads.network import Output

LUNG_MEAN, LUNG_STD = 0.5, 0.15
LOGIT_OUTSIDE = -8.0
"""For patches outside the lungs' box, which the network does not see."""
IMAGES_AT_ONCE = 64


class DinoLungs(DinoHeads):
    defaults: ClassVar = {**DinoHeads.defaults, "sees": "lungs"}
    choices: ClassVar = {**DinoHeads.choices, "sees": ("lungs",)}
    seen_share = 0.77  # The lungs' box is about this much of the side, so the crop keeps their resolution.

    def normalise(self, images: Tensor) -> Tensor:
        """The images are black outside the lungs. Exposure and framing tell of the source, so both go."""
        is_lung = images > 0
        count = is_lung.sum(dim=(2, 3), keepdim=True).clamp(min=1)
        centred = (images - images.sum(dim=(2, 3), keepdim=True) / count) * is_lung
        std = (centred.square().sum(dim=(2, 3), keepdim=True) / count).sqrt().clamp(min=1e-3)
        standardised = (centred / std * LUNG_STD + LUNG_MEAN).clamp(0, 1) * is_lung
        return super().normalise(cropped(standardised[:, 0], *lung_box(images), self._side)[:, None].float())

    def forward(self, batch: zoo.Batch) -> Output:
        """The patch logits go back to their place in the image, where the regions are."""
        image_logits, in_box = super().forward(batch)
        in_image = uncropped(in_box - LOGIT_OUTSIDE, *lung_box(batch.images), 2 * in_box.shape[-1])
        return Output(image_logits, in_image.float() + LOGIT_OUTSIDE)

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        prediction = super().predict(inputs)
        if self._localises or (in_box := prediction.heatmaps) is None:
            return prediction
        # Grad-CAM's maps come from the backbone, and so are still of the box.
        maps = []
        for chunk in np.split(np.arange(len(inputs)), range(IMAGES_AT_ONCE, len(inputs), IMAGES_AT_ONCE)):
            box = lung_box(self.batch(inputs.take(chunk)).images.cpu())
            maps.append(uncropped(torch.from_numpy(in_box[chunk]), *box, 2 * in_box.shape[-1]))
        return replace(prediction, heatmaps=torch.cat(maps).numpy())
