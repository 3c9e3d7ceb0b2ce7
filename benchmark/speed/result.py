"""`zoo bench` as it comes, against peers that get its recipe and stop at its validation AU-ROC."""

from dataclasses import replace
from pathlib import Path

import torch
from contest import Work, data_sets, hold, our_outcome
from measuring import Options, say

import zoo
from zoo.harness.plan import resolve_one
from zoo.registry.discovery import discover
from zoo.training.freezing import freeze

NEAR_ENOUGH = 0.002
"""A peer may stop this far short of our validation AU-ROC."""


def frozen_names(backbone: str, size: int, tuned_stages: int) -> list[str]:
    network = zoo.build_backbone(backbone, 2, size, None)
    _, fixed = freeze(network, tuned_stages, torch.zeros(1, 3, size, size))
    return [name for name, parameter in network.named_parameters() if parameter in fixed]


def run(options: Options, scratch: Path) -> None:
    for data in data_sets(options, ("covid-qu-ex", "covid-ct"), scratch):
        for network in options.networks or ("resnet18",):
            ours = resolve_one(network, discover(), {"size": options.size} if options.small else {}).settings
            recipe = {
                "size": ours["size"],
                "lr": ours["lr"],
                "mirrors": ours["augment"] != "none",
                "frozen": frozen_names(ours["backbone"], ours["size"], ours["tuned_stages"]),
            }
            work = Work(data, (network,), ours["epochs"], ours["batch_size"], recipe)
            for seed in range(options.seeds or 1):
                # A run off the clock, so that the peers know their goal when all take turns.
                goal = our_outcome(work, seed, options, scratch).validation - NEAR_ENOUGH
                say(f"### {data.name}, {network}; the peers stop at a validation AU-ROC of {goal:.3f}")
                raced = replace(work, recipe=recipe | {"goal": goal})
                hold(raced, ("timm", "monai", "probe"), range(seed, seed + 1), options, scratch)
