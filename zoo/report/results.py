"""A run's rows, scored, compared and ranked."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.contract.errors import suggestion
from zoo.harness.records import Run
from zoo.report import export
from zoo.report.row_findings import row_findings
from zoo.report.row_result import RowResult
from zoo.report.row_scores import RowScorer
from zoo.scoring.classification import RANKABLE, ScoredLabels
from zoo.scoring.comparisons import differences, gaps_to_leader, paired_gap
from zoo.scoring.options import check_options
from zoo.scoring.subgroups import Subgroup

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
SEE_DISEASE = ("control-outside", "control-outline")
"""Controls that can see real disease, such as an effusion or a large heart. No row need beat them."""


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """What `zoo.bench()` returns. `results["resnet18"]` is one row."""

    run: Run
    """Holds ids and per-sample predictions. Only `to_json` and `to_pandas` are safe to publish."""
    rows: tuple[RowResult, ...]
    """Methods, best first; then controls; then the rows that did not run."""
    labels: ScoredLabels
    """Of the test samples, or of their studies or patients under `score_by`."""
    findings: tuple[str, ...] = ()
    positive: str | None = None
    positive_is_guessed: bool = False
    leader: str | None = None
    best_control: str | None = None
    against: str | None = None
    """The row that `--against` names, if it has a score."""
    subgroups: Mapping[str, list[Subgroup]] = field(default_factory=dict)
    folder: Path | None = None

    def __repr__(self) -> str:
        return f"<Results on {self.run.truth.name}: {len(self.rows)} rows, led by {self.leader}>"

    def _repr_html_(self) -> str:
        """In a notebook: the board or, if that has since been written again or moved, results.csv's table."""
        from zoo.report.board_html import board_html, for_notebook

        with suppress(OSError):
            if self.folder and (self.folder / "results.json").read_text("utf-8") == self.to_json():
                return for_notebook(board_html(self.folder / "leaderboard.md"))
        note = "<p>The board of these results is no longer in their folder. This is their table.</p>"
        return for_notebook(note + self.to_pandas().to_html(index=False))

    def __getitem__(self, name: str) -> RowResult:
        rows = {row.name: row for row in self.rows}
        if name not in rows:
            raise KeyError(f"There is no row '{name}'. {suggestion(name, rows)}")
        return rows[name]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.run.truth.classes

    @property
    def label_metric(self) -> str:
        """The ranking's, for folds, subgroups and external sets. They have no swap test of their own."""
        return self.run.options.rank_by if self.run.options.rank_by in RANKABLE else "auroc"

    @property
    def tested(self) -> np.ndarray:
        """The indices of the samples that some fold tests."""
        return np.flatnonzero((self.run.roles == "test").any(axis=0))

    @property
    def scored(self) -> list[RowResult]:
        return [row for row in self.rows if row.status == "ok"]

    @property
    def complete(self) -> bool:
        return self.run.complete

    def to_json(self) -> str:
        """The text of results.json."""
        run = self.run
        document = {
            "format": FORMAT,
            "classes": self.classes,
            "data": run.truth.name,
            "credit": run.credit,
            "multilabel": run.truth.multilabel,
            "positive": self.positive,
            "positive_is_guessed": self.positive_is_guessed,
            "folds": len(run.roles),
            "test_samples": len(self.tested),
            "test_patients": len(np.unique(run.truth.groups[self.tested])),
            "score_by": run.options.score_by,
            "rank_by": run.options.rank_by,
            "leader": self.leader,
            "best_control": self.best_control,
            "against": self.against,
            "grid": run.options.grid,
            "warnings": run.warnings,
            "findings": self.findings,
            "notes": run.notes,
            "subgroups": {
                column: {group.name: export.json_subgroup(group, self.classes) for group in groups}
                for column, groups in self.subgroups.items()
            },
            "external": {
                each.truth.name: {"shared": each.shared, "notes": each.notes} for each in run.externals
            },
            "command": run.command,
            "rows": list(map(export.json_row, self.rows)),
        }
        return json.dumps(document, indent=1, ensure_ascii=False, default=asdict) + "\n"

    def to_pandas(self) -> pd.DataFrame:
        """The table in results.csv, one row for each row of the board."""
        import pandas as pd

        return pd.DataFrame(export.flat_rows(self.rows))

    def predictions(self, *rows: str, seed: int | None = None) -> pd.DataFrame:
        """A line for each test sample, by its id: its truth, and what each row predicted with one seed.

        By default the rows are the methods that have this seed, and the seed is each row's first. With
        `cases` as the result, `cases[cases.predicted["a"] != cases.predicted["b"]]` is where two disagree.
        """
        from zoo.report.cases import cases

        methods = [row.record for row in self.scored if not row.record.control]
        usual = methods or [row.record for row in self.scored]
        with_seed = [row for row in usual if any(trial.seed == seed for trial in row.trials)]
        return cases(self.run, self.tested, [self[name].record for name in rows] or with_seed or usual, seed)


def score_run(run: Run, cache: dict[str, Any] | None = None) -> Results:
    """Pass the same `cache`, at first empty, with each state of a growing run to score each row only once."""
    check_options(run.truth.classes, run.truth.columns, **vars(run.options))
    cache = {} if cache is None else cache
    if "scorer" not in cache or not cache["scorer"].serves(run):
        cache["scorer"] = RowScorer(run)
    scorer: RowScorer = cache["scorer"]
    metric = run.options.rank_by

    def place(row: RowResult) -> tuple[bool, bool, float, str]:
        if (score := row.metrics[metric].value) is None:
            return row.status != "ok", row.record.control, np.inf, ""
        return False, row.record.control, -score, row.name

    rows = sorted(map(scorer.score, run.rows), key=place)
    with_score = [row for row in rows if metric in row.draws]
    leader = next((row.name for row in with_score if not row.record.control), None)
    blind = (row for row in with_score if row.record.control and row.method not in SEE_DISEASE)
    best_control = next((row.name for row in blind), None)
    against = _reference(run, [row.name for row in with_score])
    rows = _with_map_verdicts(_with_verdicts(rows, metric, best_control, against), against)
    return Results(
        run,
        tuple(rows),
        scorer.labels,
        (*row_findings(rows, scorer.labels, run.truth.classes), *run.findings),
        scorer.positive.name if scorer.positive else None,
        bool(scorer.positive and scorer.positive.guessed),
        leader,
        best_control,
        against,
        scorer.subgroups,
    )


def _with_verdicts(
    rows: Sequence[RowResult], metric: str, best_control: str | None, against: str | None
) -> list[RowResult]:
    draws = {row.name: row.draws[metric] for row in rows if metric in row.draws}
    controls = frozenset(row.name for row in rows if row.record.control)
    ranked = {name: each for name, each in draws.items() if name not in controls}
    behind, compared = gaps_to_leader(ranked), differences(draws, against, controls) if against else {}

    def judged(row: RowResult) -> RowResult:
        if (mine := ranked.get(row.name)) is None:
            return row
        return replace(
            row,
            rank=1 + sum(other.value > mine.value for other in ranked.values()),
            gap_to_leader=behind.get(row.name),
            gap_to_control=paired_gap(mine, draws[best_control]) if best_control else None,
        )

    return [replace(judged(row), against=compared.get(row.name)) for row in rows]


def _with_map_verdicts(rows: Sequence[RowResult], against: str | None) -> list[RowResult]:
    draws = {
        row.name: row.patch_aupr_draws for row in rows if row.patch_aupr_draws and not row.record.control
    }
    behind, compared = gaps_to_leader(draws), differences(draws, against) if against in draws else {}
    return [
        replace(row, gap_to_best_map=behind.get(row.name), localisation_against=compared.get(row.name))
        for row in rows
    ]


def _reference(run: Run, scored: Iterable[str]) -> str | None:
    """`--against` names a row, or the method of exactly one."""
    named = [row.name for row in run.rows if row.name == run.options.against]
    named = named or [row.name for row in run.rows if row.method == run.options.against]
    return named[0] if len(named) == 1 and named[0] in scored else None
