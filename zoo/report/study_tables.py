"""The sections on the study around the scores: comparisons, other data, tuning, recipes and costs."""

import math
from collections.abc import Iterator, Mapping

from zoo.contract.errors import counted
from zoo.contract.spec import Setting
from zoo.harness.records import External
from zoo.report.cells import (
    MISSING,
    TITLES,
    Cell,
    Section,
    Table,
    count,
    duration,
    in_sentence,
    number,
    score_cell,
)
from zoo.report.results import Results, RowResult
from zoo.report.score_tables import name_cell, row_table, wide_tables, with_metric
from zoo.scoring.subgroups import FEWEST_PATIENTS, MOST_SUBGROUPS, POOLED


def not_run(results: Results) -> Iterator[Section]:
    if rows := [row for row in results.rows if row.status != "ok"]:
        lines = [[name_cell(row), Cell(row.status), Cell(row.record.reason)] for row in rows]
        yield Section("Not scored", tables=[Table(["Method", "Status", "Why"], lines, text_columns=3)])


def against(results: Results) -> Iterator[Section]:
    named, metric = results.run.options.against, results.run.options.rank_by
    if named is None:
        return
    if results.against is None:
        text = (
            f"No comparison yet: this board has no single row {named} with a score for {in_sentence(metric)}."
        )
        yield Section(f"Against {named}", [text])
        return

    def cells(row: RowResult) -> Iterator[Cell]:
        draws = row.draws[metric]
        spread = f" ± {number(metric, math.sqrt(draws.seed_variance))}" if row.seeds > 1 else ""
        yield from (Cell(number(metric, draws.value) + spread), Cell(str(row.seeds)))
        if row.against is None:
            yield from (Cell("reference"), Cell(""))
        else:
            yield score_cell(metric, row.against.estimate, sign="+")
            yield Cell("< 0.001" if row.against.p_holm < 0.001 else f"{row.against.p_holm:.3f}")

    header = [f"{TITLES[metric]}, mean ± SD over seeds", "Seeds", "Difference", "p (Holm)"]
    text = (
        f"Each row less {results.against}, paired over patients. Each 95% interval is for its one "
        "comparison; the two-sided p-values are corrected for all in the table. They hold only if the "
        "reference was named before the scores were seen."
    )
    yield Section(
        f"Against {results.against}", [text], [row_table(header, with_metric(results, metric), cells)]
    )


def externals(results: Results) -> Iterator[Section]:
    for external in results.run.externals:
        yield _external(results, external)


def subgroups(results: Results) -> Iterator[Section]:
    for column, groups in results.subgroups.items():
        yield from (_subgroups(results, column, metric) for metric in _comparable_metrics(results) if groups)


def tuning(results: Results) -> Iterator[Section]:
    if not (rows := [row for row in results.scored if row.record.grid]):
        return

    def cells(row: RowResult) -> Iterator[Cell]:
        grid = row.record.grid
        chosen = dict(sorted({trial.fold: _settings(trial.tuned) for trial in row.record.trials}.items()))
        yield Cell("; ".join(f"{key}={','.join(map(str, values))}" for key, values in grid.items()))
        if len(set(chosen.values())) == 1:
            yield Cell(next(iter(chosen.values())))
        else:
            yield Cell("; ".join(f"fold {fold}: {settings}" for fold, settings in chosen.items()))
        yield Cell(TITLES.get(row.record.tuned_by, row.record.tuned_by))
        failed = row.record.failed_points
        yield Cell(str(math.prod(map(len, grid.values()))), f"{failed} failed in all" if failed else "")

    text = (
        "In each fold every setting was trained with the first seed, and compared on validation data. "
        "Only the winner was scored on test data."
    )
    if untuned := [row.name for row in results.scored if not row.record.grid and not row.record.control]:
        text += f" Not tuned here: {', '.join(untuned)}."
    table = row_table(["Tried", "Chosen", "By", "Budget (trials a fold)"], rows, cells, text_columns=4)
    yield Section("Tuning", [text], [table])


def recipes(results: Results) -> Iterator[Section]:
    def cells(row: RowResult) -> Iterator[Cell]:
        record = row.record
        yield Cell(record.recipe or MISSING, _settings(record.changes))
        yield Cell(record.weights or MISSING)
        yield Cell(f"{record.settings['size']} px" if "size" in record.settings else MISSING)
        yield from map(Cell, (count(row.trained_params), duration(row.seconds), duration(row.latency)))

    if not (rows := [row for row in results.scored if not row.record.control]):
        return
    header = ["Recipe and changes", "Initial weights", "Input", "Trained params", "Training", "Latency"]
    machines = dict.fromkeys(machine for row in rows for machine in row.hardware)
    text = ["Training is the mean time for one model, and latency the time to predict one sample alone."]
    if len(machines) == 1:
        text[0] += f" Timed on {next(iter(machines))}."
    else:
        for machine in machines:
            text.append(
                f"Timed on {machine}: {', '.join(row.name for row in rows if machine in row.hardware)}."
            )
    text += [f"{row.name}: {' '.join(row.notes)}" for row in results.scored if row.notes]
    table = row_table(header, rows, cells, text_columns=3)
    yield Section("Recipes and cost", text, [table], ["cost", "learning"])


def _comparable_metrics(results: Results) -> list[str]:
    """The ranking's metric, and one that is still defined when only one class is present."""
    return list(dict.fromkeys((results.run.options.rank_by, "balanced_accuracy")))


def _external(results: Results, external: External) -> Section:
    name, metrics = external.truth.name, _comparable_metrics(results)

    def cells(row: RowResult) -> Iterator[Cell]:
        scores = row.external[name]
        for metric in metrics:
            yield from (score_cell(metric, side[metric]) for side in (scores.internal, scores.metrics))
            yield score_cell(metric, scores.drop[metric], sign="+")

    rows = [row for row in with_metric(results, *metrics) if name in row.external]
    header = [title for m in metrics for title in (f"{TITLES[m]} here", f"{TITLES[m]} there", "Drop")]
    text = f"The same trained models and thresholds. Both sides are scored on: {', '.join(external.shared)}."
    if rows:
        size = len(rows[0].record.trials[0].external[name].indices)
        text = f"{counted(size, 'sample')}. {text} A positive drop is a loss."
    if absent := [row.name for row in results.scored if name not in row.external]:
        text += f" Not run on it: {', '.join(absent)}."
    tables = [row_table(header, rows, cells)] if rows else []
    return Section(f"External set: {name}", [text, *external.notes], tables)


def _subgroups(results: Results, column: str, metric: str) -> Section:
    groups, unit = results.subgroups[column], "patient" if results.run.has_patients else "sample"
    titles = {group.name: f"{group.name}: {counted(group.patients, unit)}" for group in groups}
    rows, first = with_metric(results, metric), metric == results.run.options.rank_by
    tables = wide_tables(metric, titles, rows, lambda row, name: row.subgroups[column][name])
    text = []
    if first and POOLED in titles:
        text.append(
            f"So that no one is named, values with under {FEWEST_PATIENTS} {unit}s are pooled, as are those "
            f"beyond the {MOST_SUBGROUPS} largest, and a pool of under {FEWEST_PATIENTS} is not scored."
        )
        if not results.run.knows_every_patient:
            text[0] += " Where patient ids are lacking, a column that may itself be an id is pooled whole."
    return Section(f"{TITLES[metric]} by {column}", text, tables if rows else [], folded=not first)


def _settings(settings: Mapping[str, Setting]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())
