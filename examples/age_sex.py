"""An image with the patient's age and sex: `zoo bench DATA -m age-sex --plugin age_sex.py`."""

import torch
from torch import nn

import zoo


class AgeSex(zoo.BackboneMethod):
    def build(self, weights):
        backbone = self.backbone(0, weights)
        head = nn.Linear(backbone.num_features + self.column_count, len(self.task.classes))
        return nn.ModuleDict({"backbone": backbone, "head": head})

    def forward(self, batch):
        features = self.run_backbone(batch.images)
        return self.network.head(torch.cat([features, batch.columns], dim=1))


@zoo.hookimpl
def zoo_methods():
    outputs = ("scores", "heatmaps")
    return [
        zoo.MethodSpec("age-sex", method=AgeSex, like="resnet18", metadata=("age", "sex"), outputs=outputs)
    ]
