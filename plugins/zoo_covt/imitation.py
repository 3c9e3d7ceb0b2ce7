"""Ours, not the paper's: a start for COVT's stem that lets it use a pretrained encoder.

A random stem gives tokens that the encoder cannot read. So the stem is first fitted to give the tokens of
the pretrained patch embedding that it replaces.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo_covt.layers import Stem

PIXELS_TO_IMITATE_ON = 64 * 224**2
RIDGE = 1e-3
"""The L2 penalty, as a share of the features' mean variance."""


@torch.no_grad()
def imitate(stem: Stem, images: Tensor, tokens: Tensor) -> None:
    """Set the stem's batch norms from these images, and its embedding by ridge regression onto `tokens`."""
    torch.optim.swa_utils.update_bn([images], stem)
    embed = stem.embed
    windows = F.unfold(stem.eval().features(images), embed.kernel_size, stride=embed.stride)
    features, targets = windows.transpose(1, 2).flatten(0, 1), tokens.flatten(0, 1)
    centred = features - features.mean(dim=0)
    gram = centred.T @ centred
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-6)
    weights = torch.linalg.solve(gram, centred.T @ targets)
    embed.weight.copy_(weights.T.reshape(embed.weight.shape))
    assert embed.bias is not None
    embed.bias.copy_(targets.mean(dim=0) - features.mean(dim=0) @ weights)
