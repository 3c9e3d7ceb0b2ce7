"""The interface between a trial and a tracker such as TensorBoard."""

from dataclasses import dataclass
from pathlib import Path

from zoo.contract.spec import Settings


@dataclass(frozen=True)
class Epoch:
    """A point on a learning curve."""

    stage: str
    number: int
    train_loss: float | None
    val_loss: float | None
    val_score: float | None
    seconds: float
    chosen: bool = False
    """Whether this epoch's weights are the ones that its phase of training kept."""

    def figures(self) -> str:
        """Such as `loss 0.412, val score 0.931`, leaving out what it lacks."""
        figures = {"loss": self.train_loss, "val score": self.val_score}
        return ", ".join(f"{name} {value:.3f}" for name, value in figures.items() if value is not None)


@dataclass(frozen=True)
class ObservedTrial:
    """It names no sample, and its texts are as the board would publish them."""

    id: str
    """The trial's hash. A trial that carries on after an interruption has the same."""
    title: str
    """The row, and what tells this trial from its others, as in `resnet18, fold 2`."""
    row: str
    method: str
    fold: int
    seed: int
    settings: Settings
    private: Path
    """The run's private folder, for an observer that writes files."""


class Observer:
    """Made for each trial that trains, in the process that runs it. One that raises is dropped."""

    def __init__(self, trial: ObservedTrial) -> None:
        self.trial = trial

    def epoch(self, epoch: Epoch) -> None:
        """An epoch has ended. A trial that carries on does not repeat its earlier ones."""

    def close(self, finished: bool) -> None:
        """Training is over; `finished` is false if it failed or was interrupted."""
