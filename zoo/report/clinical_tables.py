"""The sections that a clinical journal asks for: subgroups, operating points, calibration and net benefit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from zoo.contract.errors import counted
from zoo.report.cells import TITLES, Cell, Section, Table, number, score_cell
from zoo.report.results import Results
from zoo.report.row_result import RowResult
from zoo.report.score_tables import class_titles, metric_table, page_wide, row_table, wide_tables, with_metric
from zoo.scoring import calibration as risks
from zoo.scoring.classification import OPERATING
from zoo.scoring.subgroups import FEWEST_OF_A_CLASS, FEWEST_PATIENTS, MOST_SUBGROUPS, POOLED, Subgroup

_FIT = ("calibration_slope", "calibration_intercept")


def subgroups(results: Results) -> Iterator[Section]:
    for column, groups in results.subgroups.items():
        if groups:
            yield _ranking_by_subgroup(results, column, groups)
            yield _rates_by_subgroup(results, column, groups)


def operating_points(results: Results) -> Iterator[Section]:
    if rows := with_metric(results, *OPERATING):
        whose = f"For {results.positive}." if results.positive else "Means over the classes."
        text = (
            f"{whose} Each threshold gave 90% or 95% specificity on validation data; beside the sensitivity "
            "is the specificity that it reached on test data."
        )
        yield Section("Operating points", [text], [metric_table(OPERATING, rows)], folded=True)


def calibration(results: Results) -> Iterator[Section]:
    if not (rows := with_metric(results, "ece")):
        return
    overall = ("ece", "brier")
    if positive := results.positive:

        def cells(row: RowResult) -> Iterator[Cell]:
            yield from (score_cell(name, row.per_class[positive][name]) for name in _FIT)
            yield from (score_cell(name, row.metrics[name]) for name in overall)

        tables = [row_table([TITLES[name] for name in (*_FIT, *overall)], rows, cells)]
    else:
        tables = [metric_table(overall, rows)]
        for name in _FIT:
            tables += _by_class(results, name, rows, f"{TITLES[name]} of each class's risk.")
    text = (
        "Risks that mean what they say have a slope of 1 and an intercept of 0. A slope under 1 means that "
        "they are too extreme, and an intercept above 0 that they are too low. Lower is better for ECE and "
        "the Brier score, but both are small for any model of a rare class."
    )
    yield Section("Calibration", [text], tables, ["reliability"], folded=True)


def net_benefit(results: Results) -> Iterator[Section]:
    if not (rows := with_metric(results, "ece")):
        return
    text = (
        "True positives less false positives, weighted by the threshold's odds, for each one tested. Acting "
        "on a model helps only where it beats both treating all and treating none, which scores 0."
    )
    if (positive := results.positive) is None:
        tables = _by_class(results, "net_benefit_at_10", rows, "Acting from a risk of 10%.")
    else:
        present = results.labels.values[:, results.labels.positive] == 1
        everyone = risks.net_benefit(present, np.ones(len(present)), np.divide(risks.RISK_THRESHOLDS, 100))
        table = row_table(
            [f"From {percent}% risk" for percent in risks.RISK_THRESHOLDS],
            rows,
            lambda row: (score_cell(name, row.per_class[positive][name]) for name in risks.NET_BENEFITS),
        )
        treat_all = map(
            Cell, ("Treat all", *map(number, risks.NET_BENEFITS, everyone.mean(axis=0), strict=True))
        )
        tables = [replace(table, controls=[*table.controls, list(treat_all)])]
    yield Section("Net benefit", [text], tables, ["net-benefit"], folded=True)


def _by_class(results: Results, metric: str, rows: Sequence[RowResult], caption: str) -> list[Table]:
    return wide_tables(metric, class_titles(results), rows, lambda row, name: row.per_class[name], caption)


def _ranking_by_subgroup(results: Results, column: str, groups: Sequence[Subgroup]) -> Section:
    metric, unit = results.label_metric, "patient" if results.run.has_patients else "sample"
    titles = {group.name: f"{group.name}: {counted(group.patients, unit)}" for group in groups}
    tables = wide_tables(
        metric, titles, with_metric(results, metric), lambda row, at: row.subgroups[column][at]
    )
    text = []
    if POOLED in titles or any(None in group.positives for group in groups):
        text.append(
            f"So that no one is named or singled out, a class with under {FEWEST_OF_A_CLASS} {unit}s in a "
            f"subgroup is withheld there. Values are pooled if that leaves nothing to compare, if they have "
            f"under {FEWEST_PATIENTS} {unit}s, if they look like ids, or beyond the {MOST_SUBGROUPS} largest."
        )
        if not results.run.knows_every_patient:
            text[0] += " Where patient ids are lacking, a column that may itself be an id is pooled whole."
    return Section(f"{TITLES[metric]} by {column}", text, tables)


def _rates_by_subgroup(results: Results, column: str, groups: Sequence[Subgroup]) -> Section:
    rows, titles = with_metric(results, "accuracy"), {group.name: group.name for group in groups}

    def counts(part: Sequence[Subgroup]) -> Table:
        sizes = zip(results.classes, *(group.positives for group in part), strict=True)
        lines = [
            [Cell(name), *(Cell("withheld" if n is None else f"{n:,}") for n in line)]
            for name, *line in sizes
        ]
        return Table(["Class", *(group.name for group in part)], lines, caption="How many were scored.")

    def rates(name: str, metric: str, title: str) -> list[Table]:
        caption = f"{title} for {name}."
        return wide_tables(
            metric, titles, rows, lambda row, at: row.subgroups_per_class[column][at][name], caption
        )

    tables = list(map(counts, page_wide(groups)))
    for name in [results.positive] if results.positive else results.classes:
        tables += [*rates(name, "recall", "Sensitivity"), *rates(name, "specificity", "Specificity")]
    return Section(f"Sensitivity and specificity by {column}", tables=tables, folded=True)
