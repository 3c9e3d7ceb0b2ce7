"""A study's frontal and lateral views through one backbone: `-m two-views --plugin two_views.py`."""

import torch
from torch import nn

import zoo


class TwoViews(zoo.BackboneMethod):
    def build(self, weights):
        backbone = self.backbone(0, weights)
        head = nn.Linear(2 * backbone.num_features, len(self.task.classes))
        return nn.ModuleDict({"backbone": backbone, "head": head})

    def forward(self, batch):
        frontal = self.run_backbone(batch.images)  # First, so the heat map is of this view.
        lateral = self.run_backbone(batch.extra["lateral"]) * batch.present["lateral"][:, None]
        return self.network.head(torch.cat([frontal, lateral], dim=1))


@zoo.hookimpl
def zoo_methods():
    outputs = ("scores", "heatmaps")
    return [
        zoo.MethodSpec("two-views", method=TwoViews, like="resnet18", images=("lateral",), outputs=outputs)
    ]
