"""What the pipeline tells its caller, in the order that it does."""

from dataclasses import dataclass

from zoo.data.cohort import Cohort
from zoo.harness.data import RunData
from zoo.harness.folder import RunFolder
from zoo.harness.machine import Machine
from zoo.harness.records import Row, TrialResult
from zoo.harness.suite import Suite
from zoo.harness.trial import Failure, Trial


@dataclass(frozen=True)
class DataRead:
    data: RunData


@dataclass(frozen=True)
class Planned:
    """Nothing has been decoded or written yet. A dry run stops here."""

    suite: Suite
    """With what it inherits from the run that it adds to."""
    data: RunData
    rows: tuple[Row, ...]
    machine: Machine
    earlier: RunFolder | None


@dataclass(frozen=True)
class DataSplit:
    """The folder holds the split, unless `cohort.why_unsplit`; an audit then ends here."""

    folder: RunFolder
    cohort: Cohort
    suite: Suite
    sizes: frozenset[int]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class TrialEnded:
    trial: Trial
    failure: Failure | None
    result: TrialResult | None
    """`None` also if it had been trained before, and only predicted external data or swaps."""


@dataclass(frozen=True)
class RowsFinished:
    rows: tuple[Row, ...]
    more_follow: bool


type Event = DataRead | Planned | DataSplit | Notice | TrialEnded | RowsFinished
