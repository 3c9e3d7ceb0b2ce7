"""A row in results.json and in results.csv: aggregates only."""

import math
from collections.abc import Sequence
from typing import Any

from zoo.report.row_result import RowResult
from zoo.scoring import Estimate
from zoo.scoring.localisation import LOCALISATION_METRICS
from zoo.scoring.subgroups import Subgroup


def flat_rows(rows: Sequence[RowResult]) -> list[dict[str, Any]]:
    """Every row has the same keys: its summary, and each metric with `_low` and `_high`."""
    lines = []
    for row in rows:
        estimates = dict(row.metrics)
        if any(other.localisation for other in rows):
            for name in LOCALISATION_METRICS:
                estimates[f"localisation_{name}"] = (row.localisation or {}).get(name, Estimate())
        flat = _summary(row)
        for name, each in estimates.items():
            flat |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
        for name, metrics in row.per_class.items():
            flat |= {
                f"{metric}:{name}": metrics[metric].value for metric in ("recall", "f1", "auroc", "aupr")
            }
        lines.append(flat)
    return lines


def _summary(row: RowResult) -> dict[str, Any]:
    record = row.record
    return {
        "name": row.name,
        "method": row.method,
        "status": row.status,
        "reason": record.reason,
        "control": record.control,
        "submitted": record.submitted,
        "rank": row.rank,
        "tied_with_best": row.tied_with_best,
        "beats_controls": row.beats_controls,
        "above_chance": row.above_chance,
        "recipe": record.recipe,
        "weights": record.weights,
        "size": record.settings.get("size"),
        "seeds": row.seeds,
        "params": row.params,
        "trained_params": row.trained_params,
        "macs": row.macs,
        "seconds": row.seconds,
        "latency": row.latency,
    }


def json_row(row: RowResult) -> dict[str, Any]:
    return _summary(row) | {
        "family": row.record.family,
        "changes": dict(row.record.changes),
        "tuning_grid": dict(row.record.grid),
        "tuned": {str(trial.fold): dict(trial.tuned) for trial in row.record.trials if trial.tuned},
        "failed_points": row.record.failed_points,
        "chosen_epochs": row.chosen_epochs,
        "thresholds": row.thresholds,
        "threshold_rules": row.threshold_rules,
        "trains_on_regions": row.record.trains_on_regions,
        "pretrained": row.record.pretrained,
        "attempts": row.record.attempts,
        "other_code": row.record.other_code,
        "versions": row.versions,
        "hardware": row.hardware,
        "notes": row.notes,
        "metrics": row.metrics,
        "per_class": row.per_class,
        "per_fold": row.per_fold,
        "localisation": row.localisation,
        "localisation_per_class": row.localisation_per_class,
        "seed_sd": {
            name: math.sqrt(draws.seed_variance) for name, draws in row.draws.items() if len(draws.seeds) > 1
        },
        "gap_to_leader": row.gap_to_leader,
        "gap_to_control": row.gap_to_control,
        "against": row.against,
        "gap_to_best_map": row.gap_to_best_map,
        "gap_to_position": row.gap_to_position,
        "localisation_against": row.localisation_against,
        "subgroups": row.subgroups,
        "subgroups_per_class": row.subgroups_per_class,
        "external": row.external,
    }


def json_subgroup(group: Subgroup, classes: Sequence[str]) -> dict[str, Any]:
    counts = dict(zip(classes, group.positives, strict=True))
    return {"samples": len(group.members), "patients": group.patients, "classes": counts}
