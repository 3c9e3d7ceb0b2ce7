"""PVT-COV19D as in the paper: two classes, one output. `extensions.py` has what we add for other tasks."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import zoo
from zoo_pvt_cov19d.augment import enhance
from zoo_pvt_cov19d.voting import DRAWS, draw_slices, vote_on_signs

MEAN, STD = 0.39221, 0.11470
"""The released code standardises every slice with these."""


class PVTCov19D(zoo.BackboneMethod):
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
    outputs = 1

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        super().check(settings)
        if settings["votes"] < 1 or settings["probe"]:
            raise zoo.InputError("votes must be 1 or more, and probe does not suit targets of ±1.")

    def build(self, weights: Path | None) -> nn.Module:
        return self.backbone(self.outputs, weights, drop_path_rate=0.1)

    def normalise(self, images: Tensor) -> Tensor:
        return ((images - MEAN) / STD).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)

    def batches(self, train: zoo.Examples, rng: np.random.Generator) -> list[zoo.Examples]:
        """Each step has as many scans of each class, until the smallest class runs out."""
        strata = [rng.permutation(members) for members in self.strata(train)]
        slices_per_scan = DRAWS if (train.inputs.lengths > 1).any() else 1
        smallest = min(map(len, strata))
        per_step = min(max(1, self.settings["batch_size"] // (slices_per_scan * len(strata))), smallest)
        steps = [
            np.concatenate([members[start : start + per_step] for members in strata])
            for start in range(0, smallest - per_step + 1, per_step)
        ]
        return [self._sampled_slices(train.take(step), rng) for step in steps]

    def strata(self, train: zoo.Examples) -> list[np.ndarray]:
        """The indices of each class's scans."""
        return [np.flatnonzero(is_member) for is_member in (train.labels == 1).T if is_member.any()]

    def augment(self, batch: zoo.Batch) -> zoo.Batch:
        if self.settings["augment"] != "pvt":
            return super().augment(batch)
        return replace(batch, images=torch.cat([enhance(image[None]) for image in batch.images]))

    def logits(self, output: Tensor) -> Tensor:
        """A column for each class: the output for the positive one, and minus the output for the other."""
        return torch.cat([output, -output] if self._positive == 0 else [-output, output], dim=1)

    def loss(self, output: Tensor, batch: zoo.Batch) -> Tensor:
        """Squared error from +1 or -1. The code adds its two scans' mean errors, which is twice the mean."""
        known = batch.labels >= 0
        errors = (self.logits(output).float() - (2 * batch.labels - 1)).square()
        return 2 * (errors * known).sum() / known.sum().clamp(min=1)

    def score_tensor(self, output: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        return self.logits(output).cpu().to(dtype)

    def validate(self, val: zoo.Examples) -> tuple[float | None, float | None]:
        return super().validate(self._sampled_slices(val, np.random.default_rng(0)))

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        positions = np.array(list(map(self._slices_of_votes, inputs.keys, inputs.lengths, strict=True)))
        outputs, heatmaps = self._predict_slices(inputs, positions)
        scores = outputs.mean(axis=(1, 2))
        return zoo.Prediction(scores, probabilities=False, decisions=self.decide(outputs), heatmaps=heatmaps)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """From (scans, votes, draws, classes) outputs to (scans, classes) decisions."""
        positive = vote_on_signs(outputs, self.settings["tie"] == "positive")[:, [self._positive]]
        return positive == (np.arange(2) == self._positive)

    def _slices_of_votes(self, key: int, length: int) -> list[np.ndarray]:
        """Seeded by the scan's content, so that its votes do not depend on what else is predicted."""
        rng = np.random.default_rng(key)
        return [
            draw_slices(int(length), rng, self.settings["sampling"]) for _ in range(self.settings["votes"])
        ]

    def _predict_slices(
        self, scans: zoo.Inputs, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The outputs at (scans, votes, draws) slice positions, and heat maps if each scan is one image.

        Votes draw the same slices again and again, so each distinct one goes through the network once.
        """
        scan_indices = np.indices(positions.shape)[0]
        drawn = [scan_indices.ravel(), positions.ravel()]
        distinct, index_in_distinct = np.unique(drawn, axis=1, return_inverse=True)
        slices = super().predict(scans.slices(*distinct))
        assert slices.scores is not None
        outputs = slices.scores[index_in_distinct.reshape(positions.shape)]
        return outputs, slices.heatmaps if (scans.lengths == 1).all() else None

    def _sampled_slices(self, scans: zoo.Examples, rng: np.random.Generator) -> zoo.Examples:
        if (scans.inputs.lengths == 1).all():
            return scans
        positions = [
            draw_slices(int(length), rng, self.settings["sampling"]) for length in scans.inputs.lengths
        ]
        return scans.slices(np.arange(len(scans)).repeat(DRAWS), np.concatenate(positions))

    @property
    def _positive(self) -> int:
        return self.task.classes.index((self.task.lesion_classes or self.task.classes)[-1])
