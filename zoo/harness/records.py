"""A run as reports see it: the truth, and each row's stored predictions. Nothing here needs the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from zoo.contract.examples import Prediction
from zoo.contract.method import Cost, Epoch
from zoo.contract.regions import RegionSet
from zoo.contract.spec import Setting

Status = Literal["ok", "failed", "skipped"]
PATCH_AUPR = "patch AU-PR"
"""What a method that gives only heat maps is tuned by."""


@dataclass(frozen=True)
class GroundTruth:
    """One data set, as scoring needs it. Ids, groups and columns are private."""

    name: str
    classes: tuple[str, ...]
    multilabel: bool
    ids: np.ndarray
    groups: np.ndarray
    """(samples,) ints: the patient, joined with copies. This is what is resampled."""
    labels: np.ndarray
    """(samples, classes) int8: 1, 0 or `UNKNOWN`."""
    regions: RegionSet
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Text; empty where unknown."""


@dataclass(frozen=True)
class SplitPredictions:
    """Predictions for the samples at `indices` of a truth, ascending. Scores come with decisions."""

    indices: np.ndarray
    prediction: Prediction


@dataclass(frozen=True)
class TrialResult:
    fold: int
    """From 1."""
    seed: int
    test: SplitPredictions
    val: SplitPredictions | None
    """Only submitted predictions may lack it."""
    external: Mapping[str, SplitPredictions] = field(default_factory=dict)
    seconds: float | None = None
    """Of training."""
    latency: float | None = None
    """Seconds to predict one sample alone."""
    cost: Cost | None = None
    history: tuple[Epoch, ...] = ()
    notes: tuple[str, ...] = ()
    hardware: str = ""
    tuned: Mapping[str, Setting] = field(default_factory=dict)
    """What `--tune` chose for this fold."""
    threshold: float | None = None
    """With two classes: the positive class's score from which it was called. `None` if the decisions are
    the method's own, or were stored by a release that took the highest score."""
    threshold_rule: str = ""
    """How `threshold` was chosen, in words."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of Python and the libraries that it was trained with."""


@dataclass(frozen=True)
class Row:
    name: str
    method: str
    status: Status
    reason: str = ""
    """Why it failed or was skipped. It names no sample."""
    family: str = ""
    control: bool = False
    submitted: bool = False
    recipe: str = ""
    changes: Mapping[str, Setting] = field(default_factory=dict)
    """The user's settings, on top of the recipe."""
    settings: Mapping[str, Setting] = field(default_factory=dict)
    weights: str = ""
    """The initial weights, in words: a hub id, "none", "plugin's own" or a file's name."""
    grid: Mapping[str, tuple[Setting, ...]] = field(default_factory=dict)
    """What `--tune` tried."""
    tuned_by: str = "auroc"
    """The metric that chose from the grid. The board may since have been ranked by another."""
    failed_points: int = 0
    """How many of the grid's trials failed, over all folds."""
    trials: tuple[TrialResult, ...] = ()
    """When `ok`: every fold of the run for each of the row's seeds. Otherwise empty."""
    other_code: str = ""
    """If it was not trained by the same code as the run's newest row: what differs, in words."""
    trains_on_regions: bool = False
    """Whether it was given boxes or lesion masks to learn from."""
    attempts: int = 1
    """How many different results have stood under this name: each was a look at the test set."""


@dataclass(frozen=True)
class External:
    """Another hospital's data. Its truth has the run's classes; those that it lacks are not `shared`."""

    truth: GroundTruth
    shared: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """Unmatched classes, and copies removed."""


@dataclass(frozen=True)
class BoardOptions:
    """Choices that change the board and no trial."""

    rank_by: str = "auroc"
    positive: str | None = None
    against: str | None = None
    by: tuple[str, ...] = ()
    grid: int = 14
    threshold: str = "youden"
    """The rule that chooses a two-class threshold on validation data."""
    score_by: str = "sample"
    """What is scored: each "sample", or each "study" or "patient" as one."""


@dataclass(frozen=True)
class Run:
    truth: GroundTruth
    roles: np.ndarray
    """(folds, samples) of "train", "val", "test" or "excluded"."""
    rows: tuple[Row, ...]
    options: BoardOptions = BoardOptions()
    externals: tuple[External, ...] = ()
    scans: bool = False
    has_patients: bool = True
    warnings: tuple[str, ...] = ()
    """What comes before all else: the data is synthetic, or a `--limit` sample."""
    findings: tuple[str, ...] = ()
    """What the audit found in the data and the split. Reports add what the controls found."""
    notes: tuple[str, ...] = ()
    """How the data was read and split."""
    credit: str = ""
    command: str = ""
    """The command that repeats the run."""
    lacks_some_patients: bool = False
    failures: Mapping[str, str] | None = None
    """After a command that trained: why each row that it asked for failed."""

    @property
    def complete(self) -> bool:
        """Whether the rows that were asked for ran. A row that failed in an earlier command does not count."""
        if self.failures is None:
            return all(row.status != "failed" for row in self.rows)
        return not self.failures

    @property
    def knows_every_patient(self) -> bool:
        return self.has_patients and not self.lacks_some_patients
