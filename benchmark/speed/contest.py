"""Us and the peers in turn, on one split, from the same weights, each as a whole process from cold."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple, dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from clocked import Clocked, ProcessFailedError, in_turns
from measuring import (
    PYTHON,
    ZOO,
    Options,
    Table,
    backbone_of,
    cold_start,
    phantoms,
    timed,
    weights_of,
)

from zoo.storage.csv_text import read_csv

US, OUR_FAST_RECIPE = "chestzoo", "chestzoo, fast recipe"
PEERS = (
    "timm",
    "timm-default",
    "fastai",
    "fastai-default",
    "monai",
    "monai-default",
    "probe",
    "probe-default",
)
"""A bare name has every speed switch on."""


@dataclass(frozen=True)
class Data:
    name: str
    arguments: tuple[object, ...]
    """What names it to `zoo`."""
    root: Path
    splits: Path


@dataclass(frozen=True)
class Work:
    data: Data
    networks: tuple[str, ...]
    epochs: int
    batch_size: int = 16
    recipe: Mapping[str, object] = field(default_factory=dict)
    """What the peers' task takes from our `fast` recipe. With none, all fine-tune every layer alike."""
    more_of_us: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Further rows of ours, by name, with their arguments."""


@dataclass(frozen=True)
class Outcome:
    """With several networks, the scores are their means."""

    seconds: float
    accuracy: float
    auroc: float
    validation: float
    """The best epoch's AU-ROC, for the last network. NaN for a peer that does not say."""


Entry = tuple[Clocked, Callable[[float], Outcome]]
"""A process that has not started, and what reads its outcome, given its seconds."""


def split(name: str, path: Path, limit: int | None, scratch: Path) -> Data:
    """Let `zoo audit` write the split that our runs will make again. It is off the peers' clocks."""
    arguments = (path, *(["--limit", limit] if limit else []))
    with cold_start(scratch) as (home, _):
        timed([*ZOO, "audit", *arguments, "--out", scratch / f"split-{name}"], home)
    root = path if path.is_dir() else path.parent
    return Data(name, arguments, root, scratch / f"split-{name}" / "private" / "splits.csv")


def data_sets(options: Options, default: Sequence[str], scratch: Path) -> Iterator[Data]:
    if options.data is None:
        yield split("phantoms", phantoms(scratch, options.samples or 90), None, scratch)
        return
    for name in options.sets or default:
        yield split(name, options.data / name, options.samples or (90 if options.small else None), scratch)


def hold(work: Work, peers: Sequence[str], seeds: range, options: Options, scratch: Path) -> None:
    """Print each run as it ends, and then the means."""
    names = [US, *work.more_of_us, *(peer for peer in options.peers or peers if peer != "none")]
    outcomes: dict[str, list[Outcome]] = {name: [] for name in names}
    header = "Seconds", "Time / ours", "Accuracy", "AU-ROC", "Validation AU-ROC"
    table = Table("Run", "Seed", *header)
    for seed in seeds:
        for name, (process, outcome) in _finished(list(outcomes), work, seed, options, scratch):
            try:
                outcomes[name].append(outcome(process.seconds()))
            except ProcessFailedError as error:
                if name == US:
                    raise
                print(error, file=sys.stderr)
                table.row(name, seed, "failed", "", "", "", "")
                del outcomes[name]
            else:
                table.row(name, seed, *_cells(outcomes[name][-1], outcomes[US][-1]))
    if len(seeds) > 1:
        means = {name: _mean(runs) for name, runs in outcomes.items()}
        table = Table(f"Mean of {len(seeds)} seeds", *header)
        for name, mean in means.items():
            table.row(name, *_cells(mean, means[US]))


def our_outcome(work: Work, seed: int, options: Options, scratch: Path) -> Outcome:
    return next(
        read(process.seconds()) for _, (process, read) in _finished([US], work, seed, options, scratch)
    )


def _finished(
    names: Sequence[str], work: Work, seed: int, options: Options, scratch: Path
) -> Iterator[tuple[str, Entry]]:
    for group in [names] if options.turn else [[name] for name in names]:
        with ExitStack() as stack:
            entries = {
                name: stack.enter_context(
                    (_peer if name in PEERS else _us)(name, work, seed, options, scratch)
                )
                for name in group
            }
            in_turns([process for process, _ in entries.values()], options.turn)
            yield from entries.items()


def _mean(runs: Sequence[Outcome]) -> Outcome:
    return Outcome(*map(fmean, zip(*map(astuple, runs), strict=True)))


def _cells(outcome: Outcome, ours: Outcome) -> tuple[str, ...]:
    times = f"{outcome.seconds:.1f}", f"{outcome.seconds / ours.seconds:.2f}"
    return *times, f"{100 * outcome.accuracy:.1f}", f"{outcome.auroc:.3f}", f"{outcome.validation:.3f}"


@contextmanager
def _us(name: str, work: Work, seed: int, options: Options, scratch: Path) -> Iterator[Entry]:
    command = [*ZOO, "bench", *work.data.arguments, "--seed", seed, "--device", options.device]
    command += [f"--method={network}" for network in work.networks]
    command += [f"--set=size={options.size}"] if options.small else []
    if not work.recipe and name != OUR_FAST_RECIPE:
        changes = f"epochs={work.epochs}", f"batch_size={work.batch_size}", "augment=flip", "optimiser=adamw"
        changes += "schedule=cosine", "precision=auto", "checkpoint=best"
        changes += tuple(f"{network}.backbone={backbone_of(network)}" for network in work.networks)
        command += ["--recipe=paper", *(f"--set={change}" for change in changes)]
    command += work.more_of_us.get(name, ())
    with (
        cold_start(scratch, work.networks) as (home, out),
        closing(Clocked([*command, "--out", out], home)) as process,
    ):
        yield process, partial(_our_outcome, work, out)


def _our_outcome(work: Work, out: Path, seconds: float) -> Outcome:
    if read_csv(out / "private" / "splits.csv") != read_csv(work.data.splits):
        raise RuntimeError("This run's split is not the one that the peers get.")
    rows = json.loads((out / "results.json").read_text("utf-8"))["rows"]
    records = [json.loads(file.read_text("utf-8")) for file in out.glob("private/trials/*/*/record.json")]
    metrics = [row["metrics"] for row in rows if row["name"] in work.networks]
    accuracy, auroc = (fmean(each[key]["value"] for each in metrics) for key in ("accuracy", "auroc"))
    history = next(record for record in records if record["method"] == work.networks[-1])["history"]
    return Outcome(seconds, accuracy, auroc, max(epoch["val_score"] for epoch in history))


@contextmanager
def _peer(name: str, work: Work, seed: int, options: Options, scratch: Path) -> Iterator[Entry]:
    library, _, plain = name.partition("-")
    samples = read_csv(work.data.splits)
    classes = sorted({sample["label"] for sample in samples})
    parts = {
        role: [
            (str(work.data.root / sample["id"]), classes.index(sample["label"]))
            for sample in samples
            if sample["role"] == role
        ]
        for role in ("train", "val", "test")
    }
    cores = os.cpu_count() or 1
    # On a CPU the loaders compete with training for the cores.
    workers = min(max(cores // 2, 1) if options.device == "cpu" else cores, 8)
    task = {
        **parts,
        "classes": len(classes),
        "networks": [(backbone_of(network), str(weights_of(network))) for network in work.networks],
        "size": options.size,
        "epochs": work.epochs,
        "batch_size": work.batch_size,
        "seed": seed,
        "device": options.device,
        "lr": 1e-4,
        "mirrors": True,
        "frozen": [],
        "goal": None,
        "tuned": not plain,
        "workers": workers if options.workers is None else options.workers,
        **work.recipe,
    }
    script = Path(__file__).with_name("peers") / f"{library}_script.py"
    with cold_start(scratch) as (home, out), closing(Clocked([*PYTHON, script], home, out)) as process:
        (out / "task.json").write_text(json.dumps(task), "utf-8")
        yield process, partial(_peer_outcome, np.array([label for _, label in parts["test"]]), out)


def _peer_outcome(labels: np.ndarray, out: Path, seconds: float) -> Outcome:
    from sklearn.metrics import roc_auc_score

    scores = np.load(out / "scores.npy")
    auroc = fmean(roc_auc_score(labels == index, each[:, index]) for each in scores for index in set(labels))
    history = [score for file in out.glob("validation.json") for score in json.loads(file.read_text("utf-8"))]
    accuracy = float((scores.argmax(axis=2) == labels).mean())
    return Outcome(seconds, accuracy, auroc, max(history, default=math.nan))
