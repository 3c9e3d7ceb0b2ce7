"""The interface between the harness and a method."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from zoo.contract.examples import Examples, Inputs, Prediction, Task
from zoo.contract.observer import Epoch
from zoo.contract.progress import Progress, silent
from zoo.contract.spec import Setting
from zoo.storage.checked_folder import build_checked
from zoo.storage.files import private_cache, write_text
from zoo.storage.names import digest

_SECONDS = ".seconds"


@dataclass(frozen=True)
class Cost:
    """Of predicting one sample."""

    params: int
    macs: int | None
    trained_params: int | None = None
    """The parameters whose values training changed."""
    macs_failure: str = ""
    """Why `macs` is `None`."""


@dataclass(frozen=True)
class Context:
    """What a trial lends to `fit`."""

    seed: int
    checkpoints: Path
    """A folder that outlives an interruption, and is deleted when the trial succeeds."""
    weights: Path | None = None
    """What the `weights` setting names, already downloaded: a file, or a hub backbone's folder."""
    pool: Inputs | None = None
    """Unlabelled images, for a spec with `uses_pool`, if the user gave any."""
    progress: Progress = silent
    scope: str = ""
    """A hash of the training and validation data, pool, seed, initial weights and code."""
    history: list[Epoch] = field(default_factory=list)
    """The learning curve; the loop appends to it."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the board, such as a deviation from the paper. They must name no sample."""
    reused_seconds: list[float] = field(default_factory=list)
    """What reused work cost when it was done. It counts as training time, so that rows compare fairly."""
    observe: Callable[[Epoch], None] = lambda epoch: None
    """Tells the trial's log and the observers that an epoch has ended; the loop calls it."""

    def clock(self) -> float:
        """Seconds from an arbitrary start, on a clock that jumps ahead when work is reused."""
        return time.perf_counter() + sum(self.reused_seconds)

    def cached(self, key: object, compute: Callable[[Path], object]) -> Path:
        """The folder that `compute` fills, made once for all rows with this `scope` and this JSON `key`."""
        start = self.clock()

        def compute_and_time(draft: Path) -> None:
            compute(draft)
            write_text(draft / _SECONDS, repr(self.clock() - start))

        folder = build_checked(private_cache("stages") / digest(self.scope, key), compute_and_time)
        cost = float((folder / _SECONDS).read_text("utf-8"))
        self.reused_seconds.append(max(cost - (self.clock() - start), 0))
        return folder


class Method(ABC):
    """Fits and predicts. The harness owns the data, the splits and the scoring."""

    defaults: ClassVar[Mapping[str, Setting]] = {"size": 224}
    """Settings that the class understands. The spec's settings and recipe go on top."""

    def __init__(self, settings: Mapping[str, Any], task: Task, device: str = "cpu") -> None:
        self.settings = settings
        self.task = task
        self.device = device

    @classmethod
    def default_weights(cls, settings: Mapping[str, Any]) -> str | None:
        """The hub id or URL that `weights="default"` means, for a method with a `weights` setting."""
        return settings.get("pretrained") or None

    @classmethod
    def extra_images(cls, settings: Mapping[str, Any]) -> tuple[str, ...]:
        """The further images that these settings need in `Inputs.extra`, beside the spec's `images`."""
        return ()

    @classmethod  # noqa: B027
    def check(cls, settings: Mapping[str, Any]) -> None:
        """Raise `InputError` for settings that cannot work. It is called before anything trains."""

    @abstractmethod
    def fit(self, train: Examples, val: Examples, context: Context) -> None: ...

    @abstractmethod
    def predict(self, inputs: Inputs) -> Prediction: ...

    def predict_scores(self, inputs: Inputs) -> Prediction:
        """As `predict`, but heat maps that take extra work may be left out. Latency is timed on this."""
        return self.predict(inputs)

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `fit` learnt into an empty folder. Never a pickle: users load strangers' models."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Restore what `save` wrote, on a new instance with the same settings and task."""

    def cost(self) -> Cost | None:
        """May be called before `fit`, by `zoo info`."""
        return None
