"""Full fine-tuning with the same network, size, batch and epochs. Only our time has an audit and a report."""

from pathlib import Path

from contest import Work, data_sets, hold
from measuring import Options, say

NETWORKS = ("resnet18", "densenet121", "deit-t", "resnet50", "vit-s16")
PEERS = ("timm", "fastai", "monai", "timm-default", "fastai-default", "monai-default")


def run(options: Options, scratch: Path) -> None:
    epochs = options.epochs or (1 if options.small else 4)
    for data in data_sets(options, ("covid-qu-ex",), scratch):
        for network in options.networks or (NETWORKS[:1] if options.small else NETWORKS):
            say(f"### {data.name}, {network}, {epochs} epoch(s), batch 16")
            hold(Work(data, (network,), epochs), PEERS, range(options.seeds or 1), options, scratch)
