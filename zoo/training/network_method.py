"""A method that is one network. The steps that a subclass may override are in `steps.py`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples, Inputs, Prediction
from zoo.contract.method import Context, Cost
from zoo.training.checkpoint import copy_state
from zoo.training.columns import Column, load_columns, save_columns, warn_of_other_categories
from zoo.training.cost import count_cost
from zoo.training.devices import training_dtype
from zoo.training.freezing import freeze, parameter_hashes
from zoo.training.kernels import is_zen, unfuse_attention
from zoo.training.loop import run_loop
from zoo.training.lungs import LUNGS, usable_chests
from zoo.training.prediction import Predictor
from zoo.training.settings import check_settings
from zoo.training.steps import NetworkSteps

WEIGHTS_FILE = "network.safetensors"
COLUMNS_FILE = "columns.json"


class NetworkMethod(NetworkSteps):
    """Implement `build`; override any other step that differs from a plain classifier's."""

    trained_params: int | None = None
    _predictor: Predictor | None = None
    _with_grad_cam = True

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        check_settings(settings, cls.choices)

    @classmethod
    def extra_images(cls, settings: Mapping[str, Any]) -> tuple[str, ...]:
        return (LUNGS,) if settings.get("sees", "whole") != "whole" or settings.get("swap") else ()

    def fit(self, train: Examples, val: Examples, context: Context) -> None:
        torch.manual_seed(context.seed)
        self._columns = [Column.fit(name, cells) for name, cells in train.inputs.metadata.items()]
        self._chests = usable_chests(train.inputs) if self.settings["swap"] and len(train) else None
        self._adopt(self.build(context.weights))
        self._probes = context.weights is not None and self.settings["probe"]
        self._progress, self._predictor = context.progress, None
        frozen_stages, fixed = self._freeze(context)
        is_mixed = self.settings["precision"] == "auto"
        self.split_at(frozen_stages, training_dtype(self.device) if is_mixed else torch.float32)
        if is_zen(self.device):
            unfuse_attention(self.network)
        for part in [val] if self._augments and not self._probes else [train, val]:
            context.reused_seconds.append(self.store_stages(part.inputs, context.progress))

        before = parameter_hashes(self.network)
        run_loop(self, train, val, context)
        self._chests = None
        changed = {each for each, now in parameter_hashes(self.network).items() if now != before.get(each)}
        if not changed.isdisjoint(fixed):
            raise ContractError("freeze cannot be honoured: the method sets a frozen stage. Set freeze=false")
        self.trained_params = sum(each.numel() for each in changed)
        self.network.eval().requires_grad_(False)

    def predict(self, inputs: Inputs) -> Prediction:
        warn_of_other_categories(self._columns, inputs.metadata)
        self._predictor = self._predictor or Predictor(self)
        return self._predictor(inputs, self._progress, self._with_grad_cam)

    def predict_scores(self, inputs: Inputs) -> Prediction:
        self._with_grad_cam = False  # Through `predict`, to which a subclass may have added.
        try:
            return self.predict(inputs)
        finally:
            self._with_grad_cam = True

    def save(self, folder: Path) -> None:
        save_file(copy_state(self.network), folder / WEIGHTS_FILE)
        save_columns(self._columns, folder / COLUMNS_FILE)

    def load(self, folder: Path) -> None:
        self._columns, self._predictor = load_columns(folder / COLUMNS_FILE), None
        self._adopt(self.build(None))
        self.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        self.network.eval().requires_grad_(False)

    def cost(self) -> Cost | None:
        if not hasattr(self, "network"):
            self._adopt(self.build(None))
        batch = replace(
            self.batch_of(self._blank()),
            columns=torch.zeros(1, self.column_count, device=self.device),
            extra=defaultdict(lambda: self._blank() + 1),
            present=defaultdict(lambda: torch.ones(1, dtype=torch.bool, device=self.device)),
        )
        split = self.split
        self.split_at(0)
        cost = count_cost(self.network, lambda: self.forward(batch))
        self.split = split
        return replace(cost, trained_params=self.trained_params)

    def _freeze(self, context: Context) -> tuple[int, set[torch.nn.Parameter]]:
        """The number of stages whose outputs can be stored, and the parameters that must not change."""
        if not self.settings["freeze"]:
            return 0, set()
        if context.weights is None:
            context.notes.append("It was given no initial weights, so freeze held nothing fixed.")
            return 0, set()
        stages, fixed = freeze(
            self.split.network, self.settings["tuned_stages"], self.normalise(self._blank())
        )
        if not fixed:
            context.notes.append("tuned_stages covers the whole network, so freeze held nothing fixed.")
        norms = (layer for layer in self.network.modules() if getattr(layer, "track_running_stats", False))
        self._frozen_norms = [norm for norm in norms if not fixed.isdisjoint(norm.parameters())]
        return stages, fixed

    def _blank(self) -> Tensor:
        return torch.zeros(1, 1, self.settings["size"], self.settings["size"], device=self.device)
