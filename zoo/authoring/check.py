"""`zoo.check`: a method against the contract, on phantoms. The built-in methods' test is this same code."""

import shutil
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from zoo.api.progress import ProgressDisplay
from zoo.authoring.check_data import (
    CLASSES,
    COUNT,
    as_multilabel,
    as_scans,
    as_wanted,
    easy_phantoms,
    easy_scores,
)
from zoo.contract.errors import ContractError, InputError
from zoo.contract.examples import Examples, Inputs, Prediction, Task
from zoo.contract.method import Context
from zoo.contract.progress import Progress
from zoo.contract.spec import MethodSpec, Setting
from zoo.harness.machine import find_machine, get_weights
from zoo.harness.model import Model, ModelInfo
from zoo.harness.plan import resolve_one
from zoo.harness.suite import open_suite
from zoo.registry.discovery import ENSEMBLE, Registry
from zoo.storage.files import build_once
from zoo.storage.names import digest
from zoo.training.devices import deterministic_kernels, use_device

CORE = Path(__file__).parents[1]
TRAIN, VAL, TEST = np.split(np.arange(COUNT), [48, 60])
FEW = 12
"""The training and test samples of the checks that need no learning."""
EPOCHS, BATCH, LEAST_SCORE = (8, 32), 8, 0.8
TOLERANCES = {"scores": 1e-4, "decisions": 0, "heatmaps": 1e-2}
"""Kernels round differently for another batch size, and scaling a faint map to 0..1 magnifies that."""
PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    detail: str


def check(
    method: str | MethodSpec,
    *,
    set: Mapping[str, Setting] | None = None,
    plugins: Sequence[str | Path] = (),
    device: str = "cpu",
    quick: bool = False,
    quiet: bool = False,
) -> list[Outcome]:
    """Run every check, from scratch unless `set` names weights. `quick` leaves out whether it learns."""
    suite, registry = open_suite(None, {"methods": [method], "plugins": plugins})
    name = suite.methods[0].method
    if (spec := registry.find(name).spec).received or spec is ENSEMBLE:
        raise InputError(f"{name} is not trained by itself, so there is nothing to check. Give a method.")
    offline = {"weights": "none"} if "weights" in resolve_one(name, registry).settings else {}
    start = resolve_one(name, registry, {**offline, **(set or {})}).points[0]
    weights = get_weights(start.weights) if start.weights else None
    if weights and weights.failure:
        raise InputError(f"{name}: {weights.failure}.")
    device = find_machine(device).devices[0]
    use_device(device)
    with (
        TemporaryDirectory(prefix="zoo-check-") as folder,
        closing(ProgressDisplay(quiet)) as display,
        deterministic_kernels(),
    ):
        file = weights.file if weights else None
        rig = _Rig(name, registry, start.settings, file, device, Path(folder), display.bar())
        first = _outcome("outputs", rig.outputs)
        rest = {"batch": rig.batch, "seed": rig.seed, "save": rig.save, "cost": rig.cost}
        if not (quick or rig.spec.control):
            rest["learns"] = lambda: rig.learns(set or {})
        # The others would only repeat the fault of a method that cannot fit or predict.
        return [first, *(_outcome(*each) for each in rest.items() if first.passed)]


class _Context(Context):
    def cached(self, key: object, compute: Callable[[Path], object]) -> Path:
        """For this fit alone: a shared stage would hide that it does not repeat."""
        return build_once(self.checkpoints.with_suffix(".stages") / digest(key), compute)


@dataclass
class _Rig:
    """Each check returns what it saw, or raises."""

    name: str
    registry: Registry
    settings: Mapping[str, Setting]
    weights: Path | None
    device: str
    folder: Path
    progress: Progress

    def outputs(self) -> str:
        prediction, tried = self._briefly[2], ["images"]
        if "heatmaps" in self.spec.outputs and prediction.heatmaps is None:
            raise ContractError("predict returned no heatmaps, though the spec's outputs name them")
        for kind, reshape in (("multilabel", as_multilabel), ("scans", as_scans)):
            if kind in self.spec.handles and (kind != "scans" or not (self.spec.needs or self.spec.images)):
                try:
                    self._fit_briefly(reshape(self._phantoms))
                except Exception as error:
                    raise ContractError(
                        f"the spec says it handles {kind}, but {_explained(error)}"
                    ) from error
                tried.append(kind)
        return f"valid {' and '.join(self.spec.outputs)} for {', '.join(tried)}"

    def batch(self) -> str:
        model, inputs, together = self._briefly
        for some in (np.array([0]), np.array([1]), np.arange(2, FEW, 3)):
            _require_same(
                together.take(some),
                model.predict(inputs.take(some)),
                "when other samples share the batch. Use nothing computed over the batch, call eval() on "
                "networks, and seed any randomness in predict from inputs.keys",
            )
        return "a sample's prediction is the same alone and among others"

    def seed(self) -> str:
        advice = "between two fits with one seed. Seed every generator from context.seed"
        _require_same(self._briefly[2], self._fit_briefly(self._phantoms)[2], advice)
        return "the same seed gives the same predictions"

    def save(self) -> str:
        model, inputs, before = self._briefly
        model.save(folder := self.folder / "model")
        for file in folder.rglob("*"):
            if file.suffix in PICKLES:
                raise ContractError(f"{file.name} is a pickle, which runs code when loaded. Use safetensors")
        after = Model.open(folder, self.registry, self.device).predict(inputs)
        _require_same(before, after, "after save and load. They must keep all that fit learnt")
        return "the loaded model predicts the same"

    def cost(self) -> str:
        model = self._briefly[0]
        Model(self.spec, model.info, self.device).method.cost()  # As `zoo info` does, before any fit.
        if (cost := model.method.cost()) is None:
            return "it offers none, so the board shows n/a"
        if cost.macs is None:
            raise ContractError(f"its MACs cannot be counted ({cost.macs_failure})")
        if cost.params < 0 or cost.macs < 0:
            raise ContractError(f"a count is negative: {cost}")
        return f"{cost.params:,} params, {cost.macs:,} MACs"

    def learns(self, asked: Mapping[str, Setting]) -> str:
        """A slow learner gets a second, longer try, so that a quick one need not wait."""
        for epochs in EPOCHS:
            changes = {"epochs": epochs, "batch_size": BATCH}
            changes = {key: changes[key] for key in changes.keys() & self.settings.keys() - asked.keys()}
            model, test = self._fit(self._phantoms, TRAIN, changes)
            scores = easy_scores(test, model.predict(test.inputs))
            said = ", ".join(f"{name} {score:.2f}" for name, score in scores.items())
            if min(scores.values()) >= LEAST_SCORE:
                return f"{said} on easy phantoms that it had not seen"
            if "epochs" not in changes:
                break
        raise ContractError(
            f"{said} on phantoms with a whole lung white or black, where {LEAST_SCORE} is needed. See that "
            "the loss reaches the parameters and that columns follow task.classes; if it is only slow, "
            "try --set epochs=N or --set lr=X"
        )

    @cached_property
    def spec(self) -> MethodSpec:
        return self.registry.find(self.name).spec

    @cached_property
    def _phantoms(self) -> Examples:
        return easy_phantoms(self.folder / "phantoms", int(self.settings["size"]))

    @cached_property
    def _epochs(self) -> list[str]:
        """A method with stages may have several such settings. A stage that is switched off stays so."""
        return [key for key, value in self.settings.items() if key.endswith("epochs") and value]

    @cached_property
    def _briefly(self) -> tuple[Model, Inputs, Prediction]:
        return self._fit_briefly(self._phantoms)

    def _fit_briefly(self, examples: Examples) -> tuple[Model, Inputs, Prediction]:
        model, test = self._fit(examples, TRAIN[:FEW], dict.fromkeys(self._epochs, 1))
        inputs = test.inputs.take(np.arange(FEW))
        return model, inputs, model.predict(inputs)

    def _fit(
        self, examples: Examples, train: np.ndarray, changes: Mapping[str, int]
    ) -> tuple[Model, Examples]:
        classes = CLASSES[-examples.labels.shape[1] :]
        task = Task(classes, multilabel=classes != CLASSES, lesion_classes=CLASSES[1:])
        model = Model(self.spec, ModelInfo(self.name, {**self.settings, **changes}, task), self.device)
        examples = replace(
            examples,
            inputs=as_wanted(examples.inputs, model.wants),
        )
        context = _Context(0, Path(mkdtemp(dir=self.folder)), self.weights, progress=self.progress)
        model.fit(examples.take(train), examples.take(VAL), context)
        shutil.rmtree(context.checkpoints)
        return model, examples.take(TEST)


def _outcome(name: str, run: Callable[[], str]) -> Outcome:
    try:
        return Outcome(name, True, run())
    except Exception as error:
        return Outcome(name, False, _explained(error))


def _explained(error: Exception) -> str:
    """With the last line of the plugin's own code that it passed through."""
    if isinstance(error, ContractError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not Path(frame.filename).is_relative_to(CORE)]
    own = [frame for frame in outside if "site-packages" not in Path(frame.filename).parts]
    frame = (own or outside or frames)[-1]
    return f"it raised {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"


def _require_same(first: Prediction, second: Prediction, when: str) -> None:
    for name, tolerance in TOLERANCES.items():
        one, other = getattr(first, name), getattr(second, name)
        if np.shape(one) != np.shape(other):
            raise ContractError(f"the {name} change shape {when}")
        if one is not None and not np.allclose(one, other, rtol=tolerance, atol=tolerance):
            raise ContractError(f"the {name} differ by up to {np.abs(1.0 * one - other).max():.2g} {when}")
