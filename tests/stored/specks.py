"""A plugin with backbones of a few thousand weights, so that models built on them can be committed.

The stored models were trained with this file. An edit to it makes them "from other code".
"""

import timm
from timm.models.resnet import BasicBlock
from torch import nn

import zoo

# timm's registry looks for this name.
default_cfgs = timm.models.generate_default_cfgs({"speck_vit.untrained": {"fixed_input_size": True}})


def built(kind, options, **shape):
    options = {key: value for key, value in options.items() if not key.startswith(("pretrained", "cache"))}
    network = kind(**{**shape, **options})
    network.pretrained_cfg = {}
    return network


@timm.models.register_model
def speck_vit(**options):
    return built(timm.models.VisionTransformer, options, embed_dim=8, depth=2, num_heads=2)


@timm.models.register_model
def speck_resnet(**options):
    shape = {"block": BasicBlock, "layers": (1, 1, 1, 1), "channels": (4, 4, 8, 8)}
    return built(timm.models.ResNet, options, stem_type="deep", stem_width=2, **shape)


@timm.models.register_model
def speck_pvt(**options):
    shape = {"depths": (1, 1, 1, 1), "embed_dims": (4, 4, 8, 8), "num_heads": (1, 1, 1, 1)}
    return built(timm.models.PyramidVisionTransformerV2, options, mlp_ratios=(2, 2, 2, 2), **shape)


def build(outputs):
    layers = nn.Conv2d(3, 6, 5, stride=2), nn.ReLU(), nn.AdaptiveMaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(24, outputs))


@zoo.hookimpl
def zoo_methods():
    return [zoo.MethodSpec("speck", network=build)]
