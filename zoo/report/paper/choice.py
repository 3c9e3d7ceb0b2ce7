"""The rows, columns and names that a paper shows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from zoo.contract.errors import InputError, suggestion
from zoo.harness.records import GroundTruth, Row, Run
from zoo.report.results import Results, score_run
from zoo.report.score_tables import COLUMN_TITLES


@dataclass(frozen=True)
class Choice:
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    """Of the ranking."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What to call rows, classes, data sets and columns."""

    def check(self, run: Run) -> None:
        rows, classes = [row.name for row in run.rows], run.truth.classes
        data = [run.truth.name, *(each.truth.name for each in run.externals)]
        _check_known(self.rows, rows, "--row: the run has no row")
        _check_known(self.columns, COLUMN_TITLES, "--column: the ranking can have no column")
        nameable = [*rows, *classes, *data, *COLUMN_TITLES]
        _check_known(self.names, nameable, "--name: there is no row, class, data set or column")
        for kind in (rows, classes, data):
            shown = [self._name(name).strip() for name in kind]
            if clash := next((name for name in shown if shown.count(name) > 1), None):
                raise InputError(f"--name would call two things '{clash}'. Give each its own name.")
        if not all(name.strip() for name in self.names.values()):
            raise InputError("--name needs a name after the =.")

    def applied(self, board: Results) -> Results:
        """The reference row and the best control always stay, and so do the whole board's findings."""
        if not (self.rows or self.names):
            return board
        cache: dict[str, Any] = {}
        whole = score_run(self._renamed(board), cache)
        kept = {*map(self._name, self.rows), whole.against, whole.best_control}
        if not any(board[name].record.control for name in self.rows):
            kept |= {row.name for row in whole.rows if row.record.control or not self.rows}
        run = replace(whole.run, rows=tuple(row for row in whole.run.rows if row.name in kept))
        return replace(score_run(run, cache), findings=whole.findings)

    def header(self, title: str) -> str:
        return next((name for key, name in self.names.items() if COLUMN_TITLES.get(key) == title), title)

    def _name(self, name: str) -> str:
        return self.names.get(name, name)

    def _renamed(self, board: Results) -> Run:
        def truth(old: GroundTruth) -> GroundTruth:
            return replace(old, name=self._name(old.name), classes=tuple(map(self._name, old.classes)))

        def row(old: Row) -> Row:
            trials = (
                replace(trial, external={self._name(name): part for name, part in trial.external.items()})
                for trial in old.trials
            )
            return replace(old, name=self._name(old.name), trials=tuple(trials))

        run, spelt = board.run, {name.casefold(): name for name in board.classes}
        options = replace(
            run.options,
            positive=board.positive and self._name(board.positive),  # New names might suggest the other.
            against=board.against and self._name(board.against),
            swap_classes=tuple(self._name(spelt[name.casefold()]) for name in run.options.swap_classes),
        )
        externals = tuple(
            replace(each, truth=truth(each.truth), shared=tuple(map(self._name, each.shared)))
            for each in run.externals
        )
        rows = tuple(map(row, run.rows))
        return replace(run, truth=truth(run.truth), rows=rows, options=options, externals=externals)


def _check_known(asked: Iterable[str], known: Iterable[str], complaint: str) -> None:
    for name in asked:
        if name not in known:
            raise InputError(f"{complaint} '{name}'. {suggestion(name, known)}")
