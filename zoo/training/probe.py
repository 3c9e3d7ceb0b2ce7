"""A regularised linear classifier on fixed features: the start for a pretrained network's head."""

import torch
from torch import Tensor, nn

from zoo.training.losses import classification_loss

PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001)
"""Strongest first, so that each fit starts from the one before."""


def fit_probe(
    head: nn.Linear, train: tuple[Tensor, Tensor], val: tuple[Tensor, Tensor], multilabel: bool
) -> None:
    """Set `head` from (features, labels), with the L2 penalty that has the least validation loss."""
    mean, spread = train[0].mean(dim=0), train[0].std(dim=0)
    spread = spread.clamp(min=0.1 * spread.mean() + 1e-12)  # A nearly dead feature must not be blown up.
    train_features, val_features = ((features - mean) / spread for features, _ in (train, val))
    weight = train_features.new_zeros(head.weight.shape, requires_grad=True)
    bias = train_features.new_zeros(len(weight), requires_grad=True)

    def fit(penalty: float) -> None:
        solver = torch.optim.LBFGS(
            [weight, bias], max_iter=40, history_size=10, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            solver.zero_grad()
            loss = classification_loss(train_features @ weight.T + bias, train[1], multilabel)
            loss = loss + penalty / 2 * weight.square().sum() / (len(weight) if multilabel else 1)
            loss.backward()
            return loss

        solver.step(objective)

    least = torch.inf
    for penalty in PENALTIES:
        fit(penalty)
        with torch.no_grad():
            loss = classification_loss(val_features @ weight.T + bias, val[1], multilabel).item()
            if loss >= least:
                break
            least = loss
            head.weight.copy_(weight / spread)
            head.bias.copy_(bias - (weight / spread) @ mean)
