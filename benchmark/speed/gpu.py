"""The same work on a GPU against the timm script with mixed precision, at batch 16."""

from pathlib import Path

from contest import Work, data_sets, hold
from measuring import Options, say


def run(options: Options, scratch: Path) -> None:
    if options.device == "cpu":
        say("Not measured: it needs `--device cuda`.")
        return
    epochs = options.epochs or (1 if options.small else 15)
    for data in data_sets(options, ("covid-qu-ex",), scratch):
        for network in options.networks or ("resnet18", "vit-s16"):
            say(f"### {data.name}, {network}, {epochs} epoch(s), batch 16")
            work = Work(data, (network,), epochs)
            hold(work, ("timm",), range(options.seeds or 1), options, scratch)
