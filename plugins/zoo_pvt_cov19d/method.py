"""PVT-COV19D's targets, balanced steps and votes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import zoo
from zoo_pvt_cov19d.augment import enhance
from zoo_pvt_cov19d.voting import DRAWS, draw_slices, vote_on_classes, vote_on_signs

MEAN, STD = 0.39221, 0.11470


class PVTCov19D(zoo.BackboneMethod):
    """Two classes share one output, as in the paper. More classes, or several labels, get one each."""

    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "backbone": "pvt_v2_b2.in1k",
        "votes": 10,
        "tie": "negative",
        "sampling": "normal",
    }
    choices: ClassVar = {
        **zoo.BackboneMethod.choices,
        "augment": (*zoo.BackboneMethod.choices["augment"], "pvt"),
        "tie": ("negative", "positive"),
        "sampling": ("normal", "uniform"),
    }

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        super().check(settings)
        if settings["votes"] < 1 or settings["probe"]:
            raise zoo.InputError("votes must be 1 or more, and probe does not suit targets of ±1.")

    def build(self, weights: Path | None) -> nn.Module:
        return self.backbone(1 if self._binary else len(self.task.classes), weights, drop_path_rate=0.1)

    def normalise(self, images: Tensor) -> Tensor:
        return ((images - MEAN) / STD).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)

    def batches(self, train: zoo.Examples, rng: np.random.Generator) -> list[zoo.Examples]:
        """Each step has as many scans of each class, until the smallest class runs out."""
        if self.task.multilabel:
            pools = [rng.permutation(len(train))]
        else:
            pools = [
                rng.permutation(np.flatnonzero(member)) for member in (train.labels == 1).T if member.any()
            ]
        draws = DRAWS if (train.inputs.lengths > 1).any() else 1
        shortest = min(map(len, pools))
        each = min(max(1, self.settings["batch_size"] // (draws * len(pools))), shortest)
        steps = np.stack([pool[: shortest // each * each].reshape(-1, each) for pool in pools], axis=1)
        return [self._drawn(train.take(step.ravel()), rng) for step in steps]

    def augment(self, batch: zoo.Batch) -> zoo.Batch:
        if self.settings["augment"] != "pvt":
            return super().augment(batch)
        return replace(batch, images=torch.cat([enhance(image[None]) for image in batch.images]))

    def logits(self, output: Tensor) -> Tensor:
        if not self._binary:
            return output
        return torch.cat([output, -output] if self._positive == 0 else [-output, output], dim=1)

    def loss(self, output: Tensor, batch: zoo.Batch) -> Tensor:
        """The paper adds the mean squared errors of its two scans, which is twice the mean."""
        known = batch.labels >= 0
        errors = (self.logits(output).float() - (2 * batch.labels - 1)).square()
        return 2 * (errors * known).sum() / known.sum().clamp(min=1)

    def score_tensor(self, output: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        return self.logits(output).cpu().to(dtype)

    def validate(self, val: zoo.Examples) -> tuple[float | None, float | None]:
        return super().validate(self._drawn(val, np.random.default_rng(0)))

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        positions = np.array(
            [self._ballots(key, length) for key, length in zip(inputs.keys, inputs.lengths, strict=True)]
        )
        owners = np.broadcast_to(np.arange(len(inputs))[:, None, None], positions.shape)
        distinct, back = np.unique([owners.ravel(), positions.ravel()], axis=1, return_inverse=True)
        slices = super().predict(inputs.slices(*distinct))
        assert slices.scores is not None
        outputs = slices.scores[back.reshape(positions.shape)]
        heatmaps = slices.heatmaps if (inputs.lengths == 1).all() else None
        return zoo.Prediction(outputs.mean(axis=(1, 2)), False, self._decide(outputs), heatmaps)

    def _decide(self, outputs: np.ndarray) -> np.ndarray:
        if not self.task.multilabel and not self._binary:
            return vote_on_classes(outputs)
        decisions = vote_on_signs(outputs, self.settings["tie"] == "positive")
        if self._binary:
            decisions[:, 1 - self._positive] = ~decisions[:, self._positive]
        return decisions

    def _ballots(self, key: int, length: int) -> list[np.ndarray]:
        """Seeded by the scan's content, so that its votes do not depend on what else is predicted."""
        rng = np.random.default_rng(key)
        return [
            draw_slices(int(length), rng, self.settings["sampling"]) for _ in range(self.settings["votes"])
        ]

    def _drawn(self, scans: zoo.Examples, rng: np.random.Generator) -> zoo.Examples:
        if (scans.inputs.lengths == 1).all():
            return scans
        positions = [
            draw_slices(int(length), rng, self.settings["sampling"]) for length in scans.inputs.lengths
        ]
        return scans.slices(np.arange(len(scans)).repeat(DRAWS), np.concatenate(positions))

    @property
    def _binary(self) -> bool:
        return len(self.task.classes) == 2 and not self.task.multilabel

    @property
    def _positive(self) -> int:
        return self.task.classes.index((self.task.lesion_classes or self.task.classes)[-1])
