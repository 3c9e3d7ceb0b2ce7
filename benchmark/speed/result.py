"""`zoo bench -m resnet18` as it comes, against the peers' four epochs of fine-tuning and a frozen probe."""

from pathlib import Path

from contest import PEERS, US, Work, data_sets, hold
from measuring import Options, say


def run(options: Options, scratch: Path) -> None:
    epochs, seeds = (2, 1) if options.small else (4, 3)
    peers = [peer for peer in PEERS if not peer.startswith("monai")]
    for data in data_sets(options, ("covid-qu-ex", "covid-ct"), scratch):
        for network in options.networks or ("resnet18",):
            work = Work(data, (network,), options.epochs or epochs, same=False)
            say(f"### {data.name}, {network}; the peers fine-tune for {work.epochs} epochs")
            means = hold(work, peers, options.seeds or seeds, options, scratch)
            ours = means.pop(US)
            say(f"We trained {ours.trained}.")
            if tuning := [name for name in means if not name.startswith("probe")]:
                best = max(tuning, key=lambda name: means[name].accuracy)
                # Speed switches change a score only by chance, so the faster run's time counts.
                library = best.partition("-")[0]
                seconds = min(means[name].seconds for name in tuning if name.startswith(library))
                say(
                    f"The most accurate fine-tuning is {best}. Our accuracy differs from it by "
                    f"{100 * (ours.accuracy - means[best].accuracy):+.1f} points, in "
                    f"{ours.seconds / seconds:.2f} of the time of {library}'s faster run."
                )
