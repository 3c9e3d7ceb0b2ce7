"""A run, its rows and their trials. What the run folder stores is these same types, as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainSerializer

from zoo.contract.examples import Prediction
from zoo.contract.method import Cost
from zoo.contract.observer import Epoch
from zoo.contract.regions import RegionSet
from zoo.contract.spec import Setting
from zoo.harness.stored import FORMAT

Status = Literal["ok", "failed", "skipped"]
PATCH_AUPR = "patch AU-PR"
"""What a method that gives only heat maps is tuned by."""

NOT_IN_JSON = Field(exclude=True)
"""Marks arrays, which have files of their own, and what matters only while a command runs."""
_HOLDS_ARRAYS = {"arbitrary_types_allowed": True}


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


@dataclass(frozen=True, eq=False)
class SplitPredictions:
    """Predictions for the samples at `indices` of a truth, ascending. Scores come with decisions."""

    indices: np.ndarray
    prediction: Prediction


@dataclass(frozen=True, eq=False)
class Swaps:
    """The swap test of one fold: the lungs of test sample `lungs[i]` in the chest of sample `chests[i]`."""

    lungs: np.ndarray
    chests: np.ndarray
    """Another patient's. Its class differs, except in the swaps that show what the seams cost."""
    label: np.ndarray
    """For multi-label data, the class that each swap is about; otherwise -1."""
    masks: np.ndarray
    """(swaps, 56, 56) bool: the lungs in the unswapped image of `lungs[i]`."""
    prediction: Prediction = field(default_factory=Prediction)
    """For the swapped images."""


@dataclass(frozen=True)
class TrialResult:
    """What one trial predicted and measured. Less the predictions, this is its record.json."""

    __pydantic_config__ = _HOLDS_ARRAYS

    fold: int = 1
    seed: int = 0
    test: Annotated[SplitPredictions, NOT_IN_JSON] = SplitPredictions(np.zeros(0, int), Prediction())
    val: Annotated[SplitPredictions | None, NOT_IN_JSON] = None
    """Only submitted predictions may lack it."""
    external: Annotated[Mapping[str, SplitPredictions], NOT_IN_JSON] = field(default_factory=dict)
    seconds: float | None = None
    """Of training."""
    latency: float | None = None
    """Seconds to score one sample alone."""
    cost: Cost | None = None
    history: tuple[Epoch, ...] = ()
    notes: tuple[str, ...] = ()
    hardware: str = ""
    tuned: Mapping[str, Setting] = field(default_factory=dict)
    """What `--tune` chose for this fold."""
    threshold: Annotated[float | None, NOT_IN_JSON] = None
    """With two classes: the positive class's score from which it is called. It follows the board's options,
    so it is chosen from the validation scores whenever the trial is read."""
    threshold_rule: Annotated[str, NOT_IN_JSON] = ""
    """How `threshold` was chosen, in words."""
    decisions_stand: bool = True
    """Whether the stored decisions are final: the method's own, or format 1's highest score."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of Python, the libraries, and our training and decoding code."""
    code: str = ""
    """The hash of its plugin's source."""
    finished: float = 0
    """Seconds since 1970."""
    hash: str = ""
    """Of all that decides the trial; its folder's name."""
    method: str = ""
    settings: Mapping[str, Setting] = field(default_factory=dict)
    swaps: Annotated[Swaps | None, NOT_IN_JSON] = None
    format: int = FORMAT


def links(trials: tuple[TrialResult, ...]) -> list[dict[str, Any]]:
    """What a row's file holds of its trials. The rest is in their own folders."""
    return [{key: getattr(trial, key) for key in ("fold", "seed", "hash", "tuned")} for trial in trials]


@dataclass(frozen=True)
class GridPoint:
    """One set of settings to train with. A row has one, or with `--tune` several."""

    settings: dict[str, Setting]
    weights: str | None
    """The hub id, URL or file of the initial weights."""
    tuned: dict[str, Setting] = field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """What the command that made a row had been given. Paths start from the run folder."""

    plugins: tuple[Path, ...] = ()
    pool: Path | None = None
    seed: int = 0
    seeds: int = 1
    in_script: bool = False
    """Its spec came from a script or notebook, so no command can repeat it."""


@dataclass(frozen=True)
class Row:
    """A row of the board, from when it is planned to when it is scored."""

    __pydantic_config__ = _HOLDS_ARRAYS

    name: str
    method: str
    status: Status = "ok"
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
    """The initial weights, in words: a hub id, "none", "plugin's own", "a file" or "a URL"."""
    grid: Mapping[str, tuple[Setting, ...]] = field(default_factory=dict)
    """What `--tune` tried."""
    tuned_by: str = "auroc"
    """The metric that chose from the tuning grid. The board may since have been ranked by another."""
    failed_points: int = 0
    """How many of the tuning grid's trials failed, over all folds."""
    trials: Annotated[tuple[TrialResult, ...], PlainSerializer(links)] = ()
    """When it has run and is `ok`: every fold of the run for each of the row's seeds."""
    other_code: Annotated[str, NOT_IN_JSON] = ""
    """If it was not trained by the same code as the run's newest row: what differs, in words."""
    trains_on_regions: bool = False
    """Whether it was given boxes or lesion masks to learn from."""
    attempts: int = 1
    """How many results have stood under this name in turn: each was a look at the test set."""
    pretrained: bool = False
    """Whether it is a received model, which this run only scores. `method` then says where that is."""
    plugin: str = ""
    """The package or file that its method came from."""
    code: str = ""
    """The hash of that plugin's source."""
    origin: Origin = field(default_factory=Origin)
    notes: tuple[str, ...] = ()
    """For the board, beside its trials' own."""
    meets: Annotated[Mapping[str, str], NOT_IN_JSON] = field(default_factory=dict)
    """For a received model: its classes' names in this run."""
    images: tuple[str, ...] = ()
    """The further images that it wants with each sample."""
    detail: Annotated[str, NOT_IN_JSON] = ""
    """More on why it failed, for the terminal: it may quote a path or an exception."""
    points: Annotated[tuple[GridPoint, ...], NOT_IN_JSON] = ()
    fallback: Annotated[Row | None, NOT_IN_JSON] = None
    """What runs instead if the data lacks what the method needs."""


@dataclass(frozen=True)
class External:
    """Another hospital's data. Its truth has the run's classes; those that it lacks are not `shared`."""

    truth: Annotated[GroundTruth, NOT_IN_JSON]
    shared: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """Unmatched classes, and copies removed."""
    key: str = ""
    """A hash of the data; the name of its files in the run folder."""
    layout: str = ""
    """What it was read as, if that is recorded."""


@dataclass(frozen=True)
class Intake:
    """How the files became the run's samples, for a paper's flow diagram and methods."""

    layouts: tuple[str, ...]
    set_aside: Mapping[str, int]
    """By reason: how many files, table rows or samples are not among the run's samples."""
    leaked: int
    """Samples that are in no part, because they shared a patient or an image with a later one."""
    split_notes: tuple[str, ...]


@dataclass(frozen=True)
class BoardOptions:
    """Choices that change the board and no trial. Each is also a key of a suite."""

    rank_by: str = "auroc"
    positive: str | None = None
    against: str | None = None
    by: tuple[str, ...] = ()
    grid: int = 14
    threshold: str = "youden"
    """The rule that chooses a two-class threshold on validation data."""
    score_by: str = "sample"
    """What is scored: each "sample", or each "study" or "patient" as one."""
    swap_classes: tuple[str, ...] = ()
    """The classes whose signs lie within the lungs, to which the swap test applies. By default, all."""


@dataclass(frozen=True)
class Run:
    """One data set, one split, and any number of rows. Less the arrays and rows, this is run.json."""

    __pydantic_config__ = _HOLDS_ARRAYS

    truth: Annotated[GroundTruth, NOT_IN_JSON]
    roles: Annotated[np.ndarray, NOT_IN_JSON]
    """(folds, samples) of "train", "val", "test" or "excluded"."""
    rows: Annotated[tuple[Row, ...], NOT_IN_JSON] = ()
    options: BoardOptions = field(default_factory=BoardOptions)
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
    command: Annotated[str, NOT_IN_JSON] = ""
    """The command that repeats the run."""
    lacks_some_patients: bool = False
    failures: Annotated[Mapping[str, str] | None, NOT_IN_JSON] = None
    """After a command that trained: why each row that it asked for failed."""
    identity: str = ""
    """A hash of the data and the split."""
    pixels: str = ""
    """A hash of the images alone. Format 1 has none."""
    split_version: int = 1
    """Of the code that grouped and split the samples."""
    folds: tuple[str, ...] = ()
    """The names of the folds' files of roles."""
    swaps: tuple[str, ...] = ()
    """The name of each fold's file of swaps, or "" if it has none."""
    intake: Intake | None = None
    """An earlier release recorded none."""
    format: int = FORMAT

    @property
    def complete(self) -> bool:
        """Whether the rows that were asked for ran. An earlier command's failed row does not count."""
        if self.failures is None:
            return all(row.status != "failed" for row in self.rows)
        return not self.failures

    @property
    def is_evaluation(self) -> bool:
        """Whether every sample is test data for received models, so that folds serve only the controls."""
        only_received = {row.pretrained for row in self.rows if not row.control} == {True}
        return only_received and bool((self.roles == "test").any(axis=0).all())

    @property
    def knows_every_patient(self) -> bool:
        return self.has_patients and not self.lacks_some_patients
