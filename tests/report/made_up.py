"""Runs from made-up predictions."""

from dataclasses import replace

import numpy as np

from zoo.contract.examples import UNKNOWN, Prediction
from zoo.contract.method import Cost
from zoo.contract.observer import Epoch
from zoo.contract.regions import RegionSet
from zoo.harness.records import GroundTruth, Row, Run, SplitPredictions, TrialResult

MARKER = "PRIVATE7731"


def make_truth(
    classes=("COVID", "Non-COVID", "Normal"), samples=300, multilabel=False, name="made-up", seed=0
):
    """Two samples a patient. Samples of the first class have a box."""
    random = np.random.default_rng(seed)
    groups = np.arange(samples) // 2
    if multilabel:
        labels = (random.random((samples, len(classes))) < 0.25).astype(np.int8)
        labels[random.random(labels.shape) < 0.1] = UNKNOWN
    else:
        labels = np.eye(len(classes), dtype=np.int8)[random.integers(len(classes), size=samples)[groups]]
    corners = random.uniform(0.1, 0.6, (samples, 1, 2))
    boxes = np.concatenate([corners, corners + 0.3], axis=2) * (labels[:, :1, None] == 1)
    regions = replace(RegionSet.unannotated(samples), annotated=np.ones(samples, bool), boxes=boxes)
    ids = np.array([f"{MARKER}-{index}.png" for index in range(samples)])
    columns = {
        "sex": np.array(["F", "M"])[groups // 5 % 2],
        "who": np.array([f"{MARKER}-{g}" for g in groups]),
    }
    return GroundTruth(name, tuple(classes), multilabel, ids, groups, labels, regions, columns)


def make_roles(truth, folds=1):
    parts = (truth.groups[None] - np.arange(folds)[:, None]) % 5
    return np.where(parts == 0, "test", np.where(parts == 1, "val", "train"))


def predict(truth, indices, skill, random, outputs=("scores", "decisions"), probabilities=True):
    labels = truth.labels[indices] == 1
    logits = skill * (labels - 0.5) + random.normal(size=labels.shape)
    odds = np.exp(skill * logits if skill else logits)
    risks = odds / (1 + odds) if truth.multilabel else odds / odds.sum(axis=1, keepdims=True)
    decisions = risks >= (0.5 if truth.multilabel else risks.max(axis=1, keepdims=True))
    maps = None
    if "heatmaps" in outputs:
        maps = skill * truth.regions.take(indices).patches(7) + random.normal(size=(len(indices), 7, 7))
    scores = (risks if probabilities else logits) if "scores" in outputs else None
    return SplitPredictions(
        indices, Prediction(scores, probabilities, decisions if "decisions" in outputs else None, maps)
    )


def make_row(name, truth, roles, skill=1.5, seeds=1, externals=(), outputs=("scores", "decisions"), **fields):
    random = np.random.default_rng(list(name.encode()))
    probabilities = fields.pop("probabilities", True)

    def part(of, indices, skill=skill):
        return predict(of, indices, skill, random, outputs, probabilities)

    trials = tuple(
        TrialResult(
            fold,
            seed,
            part(truth, np.flatnonzero(role == "test")),
            None if fields.get("submitted") else part(truth, np.flatnonzero(role == "val")),
            {
                each.truth.name: part(each.truth, np.arange(len(each.truth.ids)), skill / 2)
                for each in externals
            },
            seconds=12.5,
            latency=0.021,
            cost=None if fields.get("control") else Cost(11_178_564, int(1e9 * (0.5 + skill**2)), 8_400_000),
            history=tuple(Epoch("train", n, 1 / n, 1 / n + 0.02 * n, 0.8, 1.0) for n in range(1, 6)),
            hardware="2 made-up cores",
        )
        for fold, role in enumerate(roles, 1)
        for seed in range(seeds)
    )
    described = {"recipe": "fast", "settings": {"size": 224}, "weights": "none"} | fields
    return Row(name, name, "ok", trials=trials, **described)


def make_run(truth=None, skills=None, folds=1, seeds=1, externals=(), **fields):
    truth = truth or make_truth()
    roles = make_roles(truth, folds)
    rows = tuple(
        make_row(name, truth, roles, skill, seeds, externals, control=name.startswith("control-"))
        for name, skill in (skills or {"strong": 2.5, "weak": 0.3, "control-border": 0.3}).items()
    )
    return Run(truth, roles, rows, externals=externals, **fields)
