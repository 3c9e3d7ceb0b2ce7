"""The loss and the scores of a plain classifier."""

import torch.nn.functional as F
from torch import Tensor


def classification_loss(logits: Tensor, labels: Tensor, multilabel: bool) -> Tensor:
    """Cross-entropy; for multi-label, the mean over the labels that are known."""
    if not multilabel:
        return F.cross_entropy(logits.float(), labels)
    known = labels >= 0
    each = F.binary_cross_entropy_with_logits(logits.float(), labels.clamp(min=0), reduction="none")
    return (each * known).sum() / known.sum().clamp(min=1)


def probability_of_any(each: Tensor, multilabel: bool) -> Tensor:
    """From (samples, some classes) probabilities to (samples,)."""
    return each.amax(dim=1) if multilabel else each.sum(dim=1).clamp(max=1)


def probabilities(logits: Tensor, multilabel: bool) -> Tensor:
    return logits.sigmoid() if multilabel else logits.softmax(dim=1)
