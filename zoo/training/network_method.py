"""A method that is one network, as small steps that the loop calls and a subclass may override."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples, Inputs, Prediction, Task
from zoo.contract.method import Context, Cost, Method
from zoo.contract.progress import Progress, silent
from zoo.contract.spec import Setting
from zoo.scoring import point_score
from zoo.training.augment import AUGMENTATIONS, mixup
from zoo.training.batch import Batch, chunks
from zoo.training.checkpoint import copy_state
from zoo.training.cost import count_cost
from zoo.training.devices import has_bfloat16
from zoo.training.divided import Divided
from zoo.training.loop import run_loop
from zoo.training.losses import chance_of_any, classification_loss, probabilities
from zoo.training.prediction import EVALUATION_BATCH, Predictor, joined
from zoo.training.probe import fit_probe
from zoo.training.settings import CHOICES, LOOP_DEFAULTS, check_settings
from zoo.training.stages import network_stages

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
MOST_PROBE_SAMPLES = 50_000
WEIGHTS_FILE = "network.safetensors"


class NetworkMethod(Method):
    """Implement `build`; override any other step that differs from a plain classifier's."""

    defaults: ClassVar[Mapping[str, Setting]] = LOOP_DEFAULTS
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {**CHOICES, "augment": tuple(AUGMENTATIONS)}
    """The settings that take one of a few words."""
    uses_regions: ClassVar[bool] = False
    """Whether batches carry regions."""
    stage = "training"
    """Names the checkpoint and the learning curve, for methods that train more than once."""

    def __init__(self, settings: Mapping[str, Any], task: Task, device: str = "cpu") -> None:
        super().__init__(settings, task, device)
        self.trained_params: int | None = None
        self._probes = False
        self._predictor: Predictor | None = None
        self._progress: Progress = silent

    # The steps.

    def build(self, weights: Path | None) -> nn.Module:
        """The network, from the file of initial weights if there is one."""
        raise NotImplementedError

    def normalise(self, images: Tensor) -> Tensor:
        """From grey 0..1 to the network's input: three channels, scaled as its weights expect."""
        return ((images - self._mean) / self._std).contiguous(memory_format=torch.channels_last)

    def batches(self, train: Examples, rng: np.random.Generator) -> list[Examples]:
        """One epoch's steps. A last batch of one is dropped, because batch norm cannot train on it."""
        order, size = rng.permutation(len(train)), self.settings["batch_size"]
        count = len(order) - (len(order) > size > 1 and len(order) % size == 1)
        return [train.take(order[chunk]) for chunk in chunks(count, size)]

    def augment(self, batch: Batch) -> Batch:
        """Not called when `augment` is "none" and `mixup` is 0."""
        batch = AUGMENTATIONS[self.settings["augment"]](batch)
        return mixup(batch, self.settings["mixup"]) if self.settings["mixup"] else batch

    def logits(self, output: Any) -> Tensor:
        """The (samples, classes) part of the network's output."""
        expected = len(self.task.classes)
        if not isinstance(output, Tensor) or output.shape[1:] != (expected,):
            got = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ContractError(f"the network must return the shape (batch, {expected}), and returned {got}")
        return output

    def loss(self, output: Any, batch: Batch) -> Tensor:
        return classification_loss(self.logits(output), batch.labels, self.task.multilabel)

    def score_tensor(self, output: Any, dtype: torch.dtype = torch.float32) -> Tensor | None:
        """The (samples, classes) scores, or `None` if the method gives none."""
        return probabilities(self.logits(output).cpu().to(dtype), self.task.multilabel)

    def heatmaps(self, output: Any) -> Tensor | None:
        """The network's own (samples, side, side) lesion probabilities. Without them, Grad-CAM is used."""
        return None

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser. A group may have its own `lr`."""
        return [{"params": [each for each in self.network.parameters() if each.requires_grad]}]

    def optimiser(self) -> torch.optim.Optimizer:
        name = self.settings["optimiser"]
        options = {key: self.settings[key] for key in ("lr", "weight_decay")}
        options["fused"] = self.device.startswith(("cpu", "cuda")) or None
        if name == "sgd":
            return torch.optim.SGD(self.parameter_groups(), momentum=self.settings["momentum"], **options)
        return (torch.optim.Adam if name == "adam" else torch.optim.AdamW)(self.parameter_groups(), **options)

    def head(self) -> nn.Linear | None:
        """The layer that gives the logits, if it is linear: the last one that has parameters."""
        last = [layer for layer in self.network.modules() if list(layer.parameters(recurse=False))][-1]
        return last if isinstance(last, nn.Linear) and last.bias is not None else None

    def start(self, train: Examples, val: Examples) -> bool:
        """Fit the head on the pretrained features. Returns whether that gave a model worth validating."""
        if not self._probes or (head := self.head()) is None or not len(val):
            return False
        train = train.take(np.arange(min(len(train), MOST_PROBE_SAMPLES)))
        parts = [(self.head_inputs(part.inputs), torch.tensor(part.labels).float()) for part in (train, val)]
        fit_probe(head, parts[0], parts[1], self.task.multilabel)
        return True

    def training_mode(self) -> None:
        self.network.train()
        if self._probes:  # The head was fitted under the pretrained statistics.
            for layer in self.network.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.eval()

    def training_loss(self, examples: Examples) -> Tensor:
        batch = self._batch(examples)
        if not self._augments:
            return self.loss(self._divided.run(examples.inputs), batch)
        batch = self.augment(batch)
        return self.loss(self._divided.run(batch.images), batch)

    @torch.no_grad()
    def validate(self, val: Examples) -> tuple[float | None, float | None]:
        """The loss, and the score that chooses the epoch."""
        total, scores = 0.0, []
        for examples in map(val.take, chunks(len(val), EVALUATION_BATCH)):
            output = self._divided.run(examples.inputs)
            loss = self.loss(output, self._batch(examples))
            total += loss.item() * len(examples)
            scores.append(self.scores(output))
        return total / len(val), point_score("auroc", val.labels, joined(scores), None, self.task.multilabel)

    # The contract.

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        check_settings(settings, cls.choices)

    def fit(self, train: Examples, val: Examples, context: Context) -> None:
        torch.manual_seed(context.seed)
        self._adopt(self.build(context.weights))
        pretrained = context.weights is not None
        self._probes = pretrained and self.settings["probe"]
        self._progress = context.progress
        before_head = len(network_stages(self.network)) - 1
        frozen = max(before_head - self.settings["tuned_stages"], 0) * (
            pretrained and self.settings["freeze"]
        )
        bfloat16 = self.settings["precision"] == "auto" and has_bfloat16(self.device)
        graphs = self.settings["graphs"] and self.device.startswith("cuda")
        self._divided = Divided(self.network, self.normalise, frozen, self.device, bfloat16, graphs)
        stored = [val.inputs] if self._augments and not self._probes else [train.inputs, val.inputs]
        context.reused_seconds.extend([self._divided.store(part, context.progress) for part in stored])
        if self.settings["resident"] and len(train):
            self._divided.keep_on_device([train.inputs, val.inputs], stored)
        self.trained_params = run_loop(self, train, val, context)
        if not self.trained_params and self._probes and (head := self.head()):
            self.trained_params = sum(parameter.numel() for parameter in head.parameters())
        self.network.eval().requires_grad_(False)

    def predict(self, inputs: Inputs) -> Prediction:
        self._predictor = self._predictor or Predictor(self, self._divided.frozen, inputs.take(np.arange(1)))
        return self._predictor(inputs, self._progress)

    def save(self, folder: Path) -> None:
        save_file(copy_state(self.network), folder / WEIGHTS_FILE)

    def load(self, folder: Path) -> None:
        self._adopt(self.build(None))
        self.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        self.network.eval().requires_grad_(False)

    def cost(self) -> Cost | None:
        if not hasattr(self, "network"):
            self._adopt(self.build(None))
        size = self.settings["size"]
        example = self.normalise(torch.zeros(1, 1, size, size, device=self.device))
        cost = count_cost(self.network, lambda: self.network(example))
        return replace(cost, trained_params=self.trained_params)

    # Help for subclasses.

    def scores(self, output: Any) -> np.ndarray | None:
        """In float64, because float32 rounds confident scores to a tie at 1."""
        scores = self.score_tensor(output, torch.float64)
        return None if scores is None else scores.detach().numpy()

    def lesion_chance(self, output: Any) -> Tensor:
        """(samples,) the predicted chance of any class that heat maps are about."""
        chances = probabilities(self.logits(output), self.task.multilabel)
        return chance_of_any(chances[:, self.task.lesion_columns], self.task.multilabel)

    @torch.no_grad()
    def head_inputs(self, inputs: Inputs) -> Tensor:
        """What the head is given for each image, unaugmented: (samples, features) on the CPU."""
        head, features = self.head(), []
        if head is None:
            raise ContractError("the network does not end in a linear layer")
        self.network.eval()
        with head.register_forward_pre_hook(
            lambda _, given: features.append(given[0].flatten(1).float().cpu())
        ):
            for chunk in chunks(len(inputs), EVALUATION_BATCH):
                self._progress("features", int(chunk[0]), len(inputs))
                self._divided.run(inputs.take(chunk))
        return torch.cat(features)

    @property
    def _augments(self) -> bool:
        return self.settings["augment"] != "none" or self.settings["mixup"] > 0

    def _batch(self, examples: Examples) -> Batch:
        return Batch.load(examples, self.device, self.uses_regions, self._divided.images(examples.inputs))

    def _adopt(self, network: nn.Module) -> None:
        if not isinstance(network, nn.Module):
            raise ContractError(f"the network must be a torch.nn.Module, and is a {type(network).__name__}")
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        config = {**IMAGENET, **getattr(network, "pretrained_cfg", {})}
        self._mean, self._std = (
            torch.tensor(config[key], device=self.device).view(-1, 1, 1) for key in IMAGENET
        )
        self._divided = Divided(self.network, self.normalise, 0, self.device, bfloat16=False)
        self._predictor = None
