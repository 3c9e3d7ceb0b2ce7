"""The sections on heat maps."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from zoo.report.cells import MISSING, TITLES, Cell, Section, Table, p_value_cell, score_cell
from zoo.report.results import Results
from zoo.report.row_result import RowResult
from zoo.report.score_tables import metric_table, row_table, with_metric
from zoo.scoring.comparisons import is_above_zero
from zoo.scoring.localisation import LOCALISATION_METRICS

_HEADER = ("Patch F1", "Patch AU-ROC", "Patch AU-PR", "Pixel Jaccard", "Mean Jaccard", "Peak inside")


def localisation(results: Results) -> Iterator[Section]:
    rows = [row for row in results.scored if row.localisation]
    in_lungs = with_metric(results, "heat_in_lungs")
    if not rows:
        if in_lungs:
            yield Section(
                "Localisation", [_on_lungs(in_lungs[0])], [metric_table(["heat_in_lungs"], in_lungs)]
            )
        return
    rows.sort(key=lambda row: (-((row.localisation or {})["aupr"].value or 0), row.name))

    def table(name: str | None) -> Table:
        def cells(row: RowResult) -> Iterator[Cell]:
            metrics = row.localisation_per_class[name] if name else row.localisation or {}
            yield from (score_cell(metric, metrics[metric]) for metric in LOCALISATION_METRICS)
            yield from (score_cell(metric, row.metrics[metric]) for metric in lungs)

        lungs = ["heat_in_lungs"] if in_lungs and not name else []
        return row_table([*_HEADER, *(TITLES[metric] for metric in lungs)], rows, cells, name=_name_cell)

    regions, grid = results.run.truth.regions.take(results.tested), results.run.options.grid
    text = (
        f"Heat maps on a {grid} x {grid} grid, sorted by patch AU-PR. Annotated test images: "
        f"{regions.annotated.sum():,}, and {regions.marked.sum():,} have a region. Mean Jaccard and the peak "
        "are over those with a region, and the other scores pool all. Probabilities are cut at 0.5, and "
        "other maps where patch F1 was best on validation data."
    )
    yield Section("Localisation", [text, *map(_on_lungs, in_lungs[:1])], [table(None)])
    yield from _gaps(
        [row for row in rows if row.patch_aupr_draws and not row.record.control], results.against
    )
    for name in rows[0].localisation_per_class:
        text = f"An image has one map, which is scored against all its regions, not only those of {name}."
        yield Section(f"Localisation in images of {name}", [text], [table(name)], folded=True, in_paper=False)


def _gaps(rows: Sequence[RowResult], against: str | None) -> Iterator[Section]:
    def cells(row: RowResult) -> Iterator[Cell]:
        if gap := row.gap_to_best_map:
            yield from (score_cell("aupr", gap, sign="+"), Cell("behind" if is_above_zero(gap) else "tied"))
        else:
            yield from (Cell(""), Cell("best"))
        if gap := row.gap_to_position:
            yield score_cell("aupr", gap, sign="+")
            yield Cell("above" if row.beats_position else "not clearly above")
        else:
            yield from (Cell(MISSING), Cell(""))
        if compared := row.localisation_against:
            yield from (score_cell("aupr", compared.estimate, sign="+"), p_value_cell(compared.p_holm))
        elif has_reference:
            yield from (Cell("reference"), Cell(""))

    if not rows:
        return
    has_reference = any(row.localisation_against for row in rows)
    header = [f"Behind {rows[0].name} by", "Verdict", "Above position by", "Verdict"]
    header += [f"Less {against}", "p (Holm)"] if has_reference else []
    text = (
        "Paired gaps in patch AU-PR. Position is the mean training region, scaled by the row's own "
        "probability of a lesion, so a row is above it only if its maps know more than its class scores do."
    )
    yield Section("Gaps in localisation", [text], [row_table(header, rows, cells, name=_name_cell)])


def _on_lungs(row: RowResult) -> str:
    area = fmean(trial.swaps.masks.mean() for trial in row.record.trials if trial.swaps)
    return (
        "Heat in lungs is the share of all heat that lies inside the lung masks, on the swap test's images "
        f"as they were before swapping. An even map would get {area:.0%}."
    )


def _name_cell(row: RowResult) -> Cell:
    remarks = {"submitted": row.record.submitted, "trained on regions": row.record.trains_on_regions}
    return Cell(row.name, "; ".join(remark for remark, holds in remarks.items() if holds))
