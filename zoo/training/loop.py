"""The one training loop. What differs between methods is in the steps that it calls."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples
from zoo.contract.method import Context
from zoo.contract.observer import Epoch
from zoo.storage.names import digest, slug
from zoo.training.checkpoint import LoopState, copy_state
from zoo.training.steps import NetworkSteps


def run_loop(steps: NetworkSteps, train: Examples, val: Examples, context: Context) -> None:
    """Train, or carry on; leave the chosen epoch's weights."""
    network, optimiser = steps.network, steps.optimiser()
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    scaler = gradient_scaler(steps)
    file = context.checkpoints / f"{slug(steps.stage)}.safetensors"
    state = LoopState.restore(file, network, optimiser, scaler) if file.exists() else LoopState()
    context.reused_seconds.extend(epoch.seconds for epoch in state.history)

    first = state.history[-1].number + 1 if state.history else 0
    for number in range(first, steps.settings["epochs"] + 1):
        began = context.clock()
        # Seeded afresh each epoch, so that a resumed run draws what an unbroken one would.
        seed = int(digest(context.seed, steps.stage, number), 16) >> 1
        torch.manual_seed(seed)
        if number == 0:
            if not steps.start(train, val):
                continue
            train_loss = None
        else:
            batches = steps.batches(train, np.random.default_rng(seed))
            progress = partial(context.progress, _label(steps, number, state.history))
            train_loss = _train_epoch(steps, batches, optimiser, scaler, peak_rates, number, progress)
        network.eval()
        val_loss, val_score = steps.validate(val) if len(val) else (None, None)
        if not all(math.isfinite(loss) for loss in (train_loss, val_loss) if loss is not None):
            raise ContractError(f"training diverged to NaN in epoch {number}; try a lower lr")
        state.history.append(
            Epoch(steps.stage, number, train_loss, val_loss, val_score, context.clock() - began)
        )
        if steps.settings["checkpoint"] == "last" or max(state.history, key=_epoch_rank).number == number:
            state.best, state.best_number = copy_state(network), number
        if number == steps.settings["epochs"]:
            optimiser.state.clear()  # No step follows, and it is most of the file.
        state.save(file, network, optimiser, scaler)
        context.observe(state.history[-1])

    if state.best:
        network.load_state_dict(state.best)
    network.zero_grad()
    context.history.extend(replace(each, chosen=each.number == state.best_number) for each in state.history)


def learning_rate_factor(settings: Mapping[str, Any], epochs_done: float, step: float) -> float:
    """The share of the peak learning rate for a step that starts at `epochs_done` and lasts `step` epochs."""
    warmup = min(settings["warmup"], settings["epochs"] / 2)
    if epochs_done < warmup:
        return min((epochs_done + step) / warmup, 1)
    if settings["schedule"] == "constant":
        return 1
    floor = settings["final_lr"] / settings["lr"]
    along = (epochs_done - warmup) / (settings["epochs"] - warmup)
    return floor + (1 - floor) * (1 + math.cos(math.pi * along)) / 2


def _label(steps: NetworkSteps, number: int, history: list[Epoch]) -> str:
    """With the figures of the epoch before, since reading this one's would make a GPU wait."""
    label = f"{steps.stage}, epoch {number}/{steps.settings['epochs']}"
    return f"{label} ({figures})" if history and (figures := history[-1].figures()) else label


def _train_epoch(
    steps: NetworkSteps,
    batches: list[Examples],
    optimiser: torch.optim.Optimizer,
    scaler: torch.GradScaler,
    peak_rates: list[float],
    number: int,
    progress: Callable[[int, int], None],
) -> float:
    settings, losses = steps.settings, []
    steps.training_mode()
    for done, examples in enumerate(batches):
        progress(done, len(batches))
        factor = learning_rate_factor(settings, number - 1 + done / len(batches), 1 / len(batches))
        for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak * factor
        losses.append(train_step(steps, examples, optimiser, scaler))
    return torch.stack(losses).mean().item()  # Read once an epoch, so that a GPU never waits for the host.


def gradient_scaler(steps: NetworkSteps) -> torch.GradScaler:
    """Small gradients would vanish in float16. In any other precision it does nothing."""
    return torch.GradScaler(torch.device(steps.device).type, enabled=steps.split.dtype == torch.float16)


def train_step(
    steps: NetworkSteps, examples: Examples, optimiser: torch.optim.Optimizer, scaler: torch.GradScaler
) -> torch.Tensor:
    optimiser.zero_grad()
    loss = steps.training_loss(examples)
    scaler.scale(loss).backward()
    if steps.settings["clip"]:
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(steps.network.parameters(), steps.settings["clip"])
    scaler.step(optimiser)
    scaler.update()
    return loss.detach()


def _epoch_rank(epoch: Epoch) -> tuple[float, float, int]:
    """The validation score, then the loss, then the later epoch."""
    score = -math.inf if epoch.val_score is None else epoch.val_score
    return score, -(epoch.val_loss or 0), epoch.number
