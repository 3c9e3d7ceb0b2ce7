"""results.json and results.csv: aggregates only."""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.scoring import Estimate
from zoo.scoring.localisation import LOCALISATION_METRICS

if TYPE_CHECKING:
    from zoo.report.results import Results, RowResult

FORMAT = 1


def as_json(results: Results) -> str:
    run = results.run
    document = {
        "format": FORMAT,
        "classes": results.classes,
        "data": run.truth.name,
        "credit": run.credit,
        "multilabel": run.truth.multilabel,
        "positive": results.positive,
        "folds": len(run.roles),
        "test_samples": len(results.tested),
        "test_patients": len(np.unique(run.truth.groups[results.tested])),
        "rank_by": run.options.rank_by,
        "leader": results.leader,
        "best_control": results.best_control,
        "against": results.against,
        "grid": run.options.grid,
        "warnings": run.warnings,
        "findings": results.findings,
        "notes": run.notes,
        "subgroups": {
            column: {
                group.name: {"samples": len(group.members), "patients": group.patients} for group in groups
            }
            for column, groups in results.subgroups.items()
        },
        "external": {each.truth.name: {"shared": each.shared, "notes": each.notes} for each in run.externals},
        "command": run.command,
        "rows": [_json_row(row) for row in results.rows],
    }
    return json.dumps(document, indent=1, ensure_ascii=False, default=asdict) + "\n"


def flat_rows(results: Results) -> list[dict[str, Any]]:
    """Every row has the same keys: its summary, and each metric with `_low` and `_high`."""
    rows = []
    for row in results.rows:
        estimates = dict(row.metrics)
        if any(other.localisation for other in results.rows):
            for name in LOCALISATION_METRICS:
                estimates[f"localisation_{name}"] = (row.localisation or {}).get(name, Estimate())
        flat = _summary(row)
        for name, each in estimates.items():
            flat |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
        for name, metrics in row.per_class.items():
            flat |= {
                f"{metric}:{name}": metrics[metric].value for metric in ("recall", "f1", "auroc", "aupr")
            }
        rows.append(flat)
    return rows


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


def _json_row(row: RowResult) -> dict[str, Any]:
    return _summary(row) | {
        "family": row.record.family,
        "changes": dict(row.record.changes),
        "tuning_grid": dict(row.record.grid),
        "tuned": {str(trial.fold): dict(trial.tuned) for trial in row.record.trials if trial.tuned},
        "hardware": row.hardware,
        "notes": row.notes,
        "metrics": row.metrics,
        "per_class": row.per_class,
        "localisation": row.localisation,
        "localisation_per_class": row.localisation_per_class,
        "seed_sd": {
            name: math.sqrt(draws.seed_variance) for name, draws in row.draws.items() if len(draws.seeds) > 1
        },
        "against": row.against,
        "subgroups": row.subgroups,
        "external": row.external,
    }
