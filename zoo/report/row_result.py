"""One row of the board: its record, its scores and its verdicts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

from zoo.harness.records import Row, Status
from zoo.scoring.classification import PooledPredictions
from zoo.scoring.comparisons import Difference, is_above_zero
from zoo.scoring.intervals import Draws, Estimate

type Metrics = Mapping[str, Estimate]
"""By the metric's name. Every name is there; one that is undefined has the value `None`."""


@dataclass(frozen=True)
class ExternalScores:
    """All over the classes that both sets have."""

    metrics: Metrics
    internal: Metrics
    drop: Metrics


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RowResult:
    """One row of the board. `metrics["auroc"]` is an `Estimate`, and so is `per_class[name]["f1"]`."""

    record: Row
    """The recipe, settings and trials."""
    metrics: Metrics
    per_class: Mapping[str, Metrics]
    per_fold: Mapping[int, Metrics] = field(default_factory=dict)
    """By the fold's number, if there are several."""
    subgroups: Mapping[str, Mapping[str, Metrics]] = field(default_factory=dict)
    """By column, then by value."""
    subgroups_per_class: Mapping[str, Mapping[str, Mapping[str, Metrics]]] = field(default_factory=dict)
    """Recall and specificity by column, value and class."""
    external: Mapping[str, ExternalScores] = field(default_factory=dict)
    localisation: Metrics | None = None
    localisation_per_class: Mapping[str, Metrics] = field(default_factory=dict)
    gap_to_position: Estimate | None = None
    """Patch AU-PR, less that of the mean training region scaled by this row's own probability of a lesion."""
    above_chance: bool | None = None
    """`None` without the ranking's metric."""

    # What takes the other rows to work out. It is `None` for a control, and without the ranking's metric.
    rank: int | None = None
    gap_to_leader: Estimate | None = None
    """The leader's score less this row's; `None` for the leader too."""
    gap_to_control: Estimate | None = None
    """This row's score less the best control's."""
    against: Difference | None = None
    gap_to_best_map: Estimate | None = None
    """As `gap_to_leader`, in patch AU-PR."""
    localisation_against: Difference | None = None

    draws: Mapping[str, Draws] = field(default_factory=dict)
    """The resamples of the defined rankable metrics, to compare rows with."""
    patch_aupr_draws: Draws | None = None
    predictions: PooledPredictions = field(default_factory=PooledPredictions)
    """The first seed's test predictions, to draw curves from."""

    def __repr__(self) -> str:
        return f"<RowResult {self.name}: {self.status}>"

    @property
    def tied_with_best(self) -> bool | None:
        """The leader is, too."""
        return None if self.rank is None else not (self.gap_to_leader and is_above_zero(self.gap_to_leader))

    @property
    def beats_controls(self) -> bool | None:
        return None if self.gap_to_control is None else is_above_zero(self.gap_to_control)

    @property
    def beats_position(self) -> bool | None:
        return None if self.gap_to_position is None else is_above_zero(self.gap_to_position)

    @property
    def stands_out(self) -> bool:
        """Whether tables stress it: it leads or ties, and that is not for want of any good row."""
        return bool(self.tied_with_best and self.above_chance)

    @property
    def chosen_epochs(self) -> tuple[int, ...]:
        """For each trial that says so, the epoch whose weights its last phase of training kept."""
        chosen = ([epoch.number for epoch in trial.history if epoch.chosen] for trial in self.record.trials)
        return tuple(numbers[-1] for numbers in chosen if numbers)

    @property
    def thresholds(self) -> tuple[float, ...]:
        return tuple(trial.threshold for trial in self.record.trials if trial.threshold is not None)

    @property
    def threshold_rules(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (trial.threshold_rule for trial in self.record.trials))))

    @property
    def versions(self) -> dict[str, str]:
        return {name: version for trial in self.record.trials for name, version in trial.versions.items()}

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def method(self) -> str:
        return self.record.method

    @property
    def status(self) -> Status:
        return self.record.status

    @property
    def seeds(self) -> int:
        return len({trial.seed for trial in self.record.trials})

    @property
    def params(self) -> int | None:
        return self._cost("params")

    @property
    def trained_params(self) -> int | None:
        return self._cost("trained_params")

    @property
    def macs(self) -> int | None:
        return self._cost("macs")

    @property
    def seconds(self) -> float | None:
        """Of training one model, on average."""
        return None if self.record.pretrained else _mean(trial.seconds for trial in self.record.trials)

    @property
    def latency(self) -> float | None:
        return _mean(trial.latency for trial in self.record.trials)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for trial in self.record.trials for note in trial.notes))

    @property
    def hardware(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(trial.hardware for trial in self.record.trials if trial.hardware))

    def _cost(self, count: str) -> int | None:
        mean = _mean(getattr(trial.cost, count) for trial in self.record.trials if trial.cost)
        return None if mean is None else round(mean)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
