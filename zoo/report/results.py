"""A run's rows, scored, compared and ranked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.contract.errors import suggestion
from zoo.harness.records import Row, Run, Status
from zoo.report import export
from zoo.report.findings import control_findings
from zoo.report.options import check_options
from zoo.report.row_scores import RowScorer, RowScores
from zoo.scoring.comparisons import Difference, clear_wins, differences
from zoo.scoring.subgroups import Subgroup

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RowResult(RowScores):
    """One row of the board. `metrics["auroc"]` is an `Estimate`, and so is `per_class[name]["f1"]`."""

    record: Row
    """The recipe, settings and trials."""
    rank: int | None = None
    """`None` for a control, and for a row without the ranking metric; so are the two verdicts."""
    tied_with_best: bool | None = None
    beats_controls: bool | None = None
    against: Difference | None = None

    def __repr__(self) -> str:
        return f"<RowResult {self.name}: {self.status}>"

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
        return _mean(trial.seconds for trial in self.record.trials)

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


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """What `zoo.bench()` returns. `results["resnet18"]` is one row."""

    run: Run
    """Holds ids and per-sample predictions. Only `to_json` and `to_pandas` are safe to publish."""
    rows: tuple[RowResult, ...]
    """Methods, best first; then controls; then the rows that did not run."""
    tested: np.ndarray
    findings: tuple[str, ...] = ()
    positive: str | None = None
    leader: str | None = None
    best_control: str | None = None
    against: str | None = None
    """The row that `--against` names, if it has a score."""
    subgroups: Mapping[str, list[Subgroup]] = field(default_factory=dict)
    folder: Path | None = None

    def __repr__(self) -> str:
        return f"<Results on {self.run.truth.name}: {len(self.rows)} rows, led by {self.leader}>"

    def __getitem__(self, name: str) -> RowResult:
        rows = {row.name: row for row in self.rows}
        if name not in rows:
            raise KeyError(f"There is no row '{name}'. {suggestion(name, rows)}")
        return rows[name]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.run.truth.classes

    @property
    def scored(self) -> list[RowResult]:
        return [row for row in self.rows if row.status == "ok"]

    @property
    def complete(self) -> bool:
        return all(row.status != "failed" for row in self.rows)

    def to_json(self) -> str:
        """The text of results.json."""
        return export.as_json(self)

    def to_pandas(self) -> pd.DataFrame:
        """The table in results.csv, one row for each row of the board."""
        import pandas as pd

        return pd.DataFrame(export.flat_rows(self))


def score_run(run: Run, cache: dict[str, Any] | None = None) -> Results:
    """Pass the same `cache`, at first empty, with each state of a growing run to score each row only once."""
    check_options(run.options, run.truth.classes, run.truth.columns)
    cache = {} if cache is None else cache
    if "scorer" not in cache or not cache["scorer"].serves(run):
        cache["scorer"] = RowScorer(run)
    scorer: RowScorer = cache["scorer"]
    scores = {row.name: scorer.score(row.trials) for row in run.rows}
    metric = run.options.rank_by
    draws = {name: each.draws[metric] for name, each in scores.items() if metric in each.draws}
    controls = frozenset(row.name for row in run.rows if row.control)
    best_first = sorted(draws, key=lambda name: (-draws[name].value, name))
    ranked = [name for name in best_first if name not in controls]
    leader, best_control = next(iter(ranked), None), next((n for n in best_first if n in controls), None)
    wins = clear_wins(draws, controls)
    against = _reference(run, draws)
    gaps = differences(draws, against, controls) if against else {}

    def result(row: Row) -> RowResult:
        if row.name not in ranked:
            return RowResult(**vars(scores[row.name]), record=row, against=gaps.get(row.name))
        return RowResult(
            **vars(scores[row.name]),
            record=row,
            rank=1 + sum(draws[other].value > draws[row.name].value for other in ranked),
            tied_with_best=(leader, row.name) not in wins,
            beats_controls=(row.name, best_control) in wins if best_control else None,
            against=gaps.get(row.name),
        )

    def place(row: Row) -> tuple[bool, bool, int]:
        return (
            row.status != "ok",
            row.control,
            best_first.index(row.name) if row.name in draws else len(draws),
        )

    shortcuts = control_findings({row.method: scores[row.name].metrics for row in run.rows if row.control})
    return Results(
        run,
        tuple(map(result, sorted(run.rows, key=place))),
        scorer.tested,
        (*shortcuts, *run.findings),
        scorer.positive,
        leader,
        best_control,
        against,
        scorer.subgroups,
    )


def _reference(run: Run, scored: Iterable[str]) -> str | None:
    """`--against` names a row, or the method of exactly one."""
    named = [row.name for row in run.rows if row.name == run.options.against]
    named = named or [row.name for row in run.rows if row.method == run.options.against]
    return named[0] if len(named) == 1 and named[0] in scored else None


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
