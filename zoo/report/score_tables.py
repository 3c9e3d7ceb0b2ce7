"""The sections that give the rows' scores on the test set."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from zoo.report.cells import TITLES, Cell, Section, Table, count, in_sentence, score_cell
from zoo.report.results import Results, RowResult
from zoo.report.row_scores import Metrics
from zoo.scoring.classification import OPERATING, TOP
from zoo.scoring.localisation import LOCALISATION_METRICS

_HEADLINE = ("auroc", "aupr", "accuracy", "balanced_accuracy", "f1", "jaccard")
_NO_KNOWN_WEIGHTS = ("", "none", "plugin's own")
_WIDEST = 7
"""Columns of scores that fit a page on GitHub; a wider table is cut into several."""


def name_cell(row: RowResult) -> Cell:
    return Cell(row.name, "submitted" if row.record.submitted else "")


def row_table(
    header: Sequence[str],
    rows: Iterable[RowResult],
    cells: Callable[[RowResult], Iterable[Cell]],
    text_columns: int = 1,
) -> Table:
    lines = [(row.record.control, [name_cell(row), *cells(row)]) for row in rows]
    methods, controls = ([line for control, line in lines if control == side] for side in (False, True))
    return Table(["Method", *header], methods, controls, text_columns)


def wide_tables(
    metric: str,
    titles: Mapping[str, str],
    rows: Sequence[RowResult],
    metrics: Callable[[RowResult, str], Metrics],
) -> list[Table]:
    """One metric, with a column for each class or subgroup."""

    def part(keys: Sequence[str]) -> Table:
        header = [titles[key] for key in keys]
        return row_table(
            header, rows, lambda row: (score_cell(metric, metrics(row, key)[metric]) for key in keys)
        )

    keys = list(titles)
    parts = np.array_split(np.arange(len(keys)), -(-len(keys) // _WIDEST))
    return [part([keys[index] for index in indices]) for indices in parts]


def with_metric(results: Results, *metrics: str) -> list[RowResult]:
    return [row for row in results.scored if any(row.metrics[name].value is not None for name in metrics)]


def ranked_rows(results: Results, metrics: Sequence[str]) -> list[RowResult]:
    """Every method that ran, and the controls that have one of these scores."""
    scored = with_metric(results, *metrics)
    return [row for row in results.scored if not row.record.control or row in scored]


def ranking(results: Results) -> Iterator[Section]:
    metrics = list(dict.fromkeys((results.run.options.rank_by, *_HEADLINE)))

    def line(row: RowResult) -> list[Cell]:
        first = score_cell(metrics[0], row.metrics[metrics[0]], strong=bool(row.tied_with_best))
        others = (score_cell(name, row.metrics[name]) for name in metrics[1:])
        name = Cell(row.name, "; ".join(_remarks(row, results)))
        return [
            Cell(str(row.rank or "")),
            name,
            first,
            *others,
            Cell(count(row.params)),
            Cell(count(row.macs)),
        ]

    if rows := ranked_rows(results, metrics):
        header = ["", "Method", *(TITLES[name] for name in metrics), "Params", "FLOPs (MACs)"]
        methods, controls = (
            [line(row) for row in rows if row.record.control == side] for side in (False, True)
        )
        text = [_how_ranked(results), *filter(None, [seeds_sentence(results)])]
        yield Section("Ranking", text, [Table(header, methods, controls, text_columns=2)], ["intervals"])


def seeds_sentence(results: Results) -> str:
    ranked = [row for row in results.rows if row.rank]
    single = [row.name for row in ranked if row.seeds == 1]
    if not ranked:
        return ""
    if len(single) == len(ranked):
        return (
            "With one seed, this board compares trained models, not methods: training again could change the "
            "order. To compare methods, use --seeds 3."
        )
    fewest, most = (pick(row.seeds for row in ranked if row.seeds > 1) for pick in (min, max))
    text = f"Scores are means over {most if fewest == most else f'{fewest} to {most}'} seeds"
    text += ", and intervals and ties include the variance between seeds."
    return text + (
        f" With one seed, and so a trained model, not a method: {', '.join(single)}." if single else ""
    )


def per_class(results: Results) -> Iterator[Section]:
    positives = (results.run.truth.labels[results.tested] == 1).sum(axis=0)
    titles = {name: f"{name} ({n:,})" for name, n in zip(results.classes, positives, strict=True)}
    first = "auroc" if results.run.truth.multilabel and with_metric(results, "auroc") else "recall"
    for metric in dict.fromkeys((first, "recall", "precision", "specificity", "f1", "auroc", "aupr")):
        if rows := with_metric(results, "auroc" if metric in ("auroc", "aupr") else "accuracy"):
            tables = wide_tables(metric, titles, rows, lambda row, name: row.per_class[name])
            text = ["In brackets: the class's number of test samples."] if metric == first else []
            plots = ["confusion"] if metric == first else []
            yield Section(f"{TITLES[metric]} by class", text, tables, plots, folded=metric != first)


def operating_points(results: Results) -> Iterator[Section]:
    if rows := with_metric(results, *OPERATING):
        whose = f"For {results.positive}." if results.positive else "Means over the classes."
        text = (
            f"{whose} Each threshold gave 90% or 95% specificity on validation data; beside the sensitivity "
            "is the specificity that it reached on test data."
        )
        yield Section("Operating points", [text], [_metric_table(OPERATING, rows)])
    yield Section("Curves", plots=["roc", "precision-recall"])


def calibration(results: Results) -> Iterator[Section]:
    names = ("ece", "brier", "mcc", "precision", *(f"top_{k}" for k in TOP))
    if metrics := [name for name in names if with_metric(results, name)]:
        text = "Lower is better for ECE and the Brier score, which need probabilities."
        table = _metric_table(metrics, with_metric(results, *metrics))
        yield Section("Calibration and other scores", [text], [table], ["reliability"])


def localisation(results: Results) -> Iterator[Section]:
    rows = [row for row in results.scored if row.localisation]
    if not rows:
        return
    rows.sort(key=lambda row: -((row.localisation or {})["aupr"].value or 0))
    header = ["Patch F1", "Patch AU-ROC", "Patch AU-PR", "Pixel Jaccard", "Mean Jaccard", "Peak inside"]

    def table(name: str | None) -> Table:
        def cells(row: RowResult) -> Iterator[Cell]:
            metrics = row.localisation_per_class[name] if name else row.localisation or {}
            return (score_cell(metric, metrics[metric]) for metric in LOCALISATION_METRICS)

        return row_table(header, rows, cells)

    regions, grid = results.run.truth.regions.take(results.tested), results.run.options.grid
    text = (
        f"Heat maps on a {grid} x {grid} grid, sorted by patch AU-PR. Annotated test images: "
        f"{regions.annotated.sum():,}, and {regions.marked.sum():,} have a region. Mean Jaccard and the peak "
        "are over those with a region, and the other scores pool all. Probabilities are cut at 0.5, and "
        "other maps where patch F1 was best on validation data."
    )
    yield Section("Localisation", [text], [table(None)])
    for name in rows[0].localisation_per_class:
        yield Section(f"Localisation in images of {name}", tables=[table(name)], folded=True)


def _metric_table(metrics: Sequence[str], rows: Sequence[RowResult]) -> Table:
    header = [TITLES[name] for name in metrics]
    return row_table(header, rows, lambda row: (score_cell(name, row.metrics[name]) for name in metrics))


def _remarks(row: RowResult, results: Results) -> Iterator[str]:
    if row.record.submitted:
        yield "submitted"
    if row.tied_with_best:
        yield "leader" if row.name == results.leader else "tied with the leader"
    if row.beats_controls is False:
        yield "not above controls"
    if row.rank is None and not row.record.control:
        yield "unranked"
    if row.record.weights == "none" and any(
        other.record.weights not in _NO_KNOWN_WEIGHTS for other in results.scored
    ):
        yield "not pretrained"


def _how_ranked(results: Results) -> str:
    unit = "patients" if results.run.has_patients else "samples"
    metric = in_sentence(results.run.options.rank_by)
    text = (
        f"Ranked by {metric}. Each score has its 95% interval over {unit}. Rates are in percent, and "
        "averages over classes are macro."
    )
    if any(row.rank and row.name != results.leader for row in results.rows):
        text += " A tied row cannot be told from the leader by a paired bootstrap corrected over all pairs."
    if any(row.beats_controls is False for row in results.rows):
        text += f" A row that is not above controls is not clearly better than {results.best_control}."
    if any(row.rank is None and not row.record.control for row in results.scored):
        text += f" An unranked row gives no {metric}."
    if results.best_control:
        text += " Controls show what chance and shortcuts alone can score."
    if any(row.record.submitted for row in results.scored):
        text += " Submitted predictions come from another tool, whose training data cannot be checked."
    return text
