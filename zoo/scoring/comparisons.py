"""Which differences are more than noise, from resamples that all rows share."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from zoo.scoring.intervals import (
    NEGLIGIBLE,
    Draws,
    Estimate,
    combine,
    estimate,
    sampling_noise,
    seed_noise,
    t_quantile,
)

type Noise = tuple[float, float]
"""A variance and its degrees of freedom."""


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    p_value: float
    p_holm: float


def is_above_zero(gap: Estimate) -> bool:
    return gap.low is not None and gap.low > NEGLIGIBLE


def paired_gap(row: Draws, base: Draws) -> Estimate:
    """`row` less `base`, with the 95% interval of this one comparison. No other row has a part in it."""
    if not (row.defined and base.defined):
        return Estimate()
    error, freedom = _paired_error(row, base, seed_noise(row), seed_noise(base))
    return _around(row.value - base.value, t_quantile(freedom) * error, row)


def gaps_to_leader(rows: Mapping[str, Draws]) -> dict[str, Estimate]:
    """How far each row lies behind the best. The chance is 5% in all that an equal row's interval misses 0.

    The data picks the leader, so the bar is the largest standardised error over every pair of rows. Rows
    that are clearly behind are then set aside and the bar is found again, so that they cause no ties.
    """
    from scipy.special import ndtr, stdtrit

    if len(rows) < 2:
        return {}
    names, training = sorted(rows), _training_noise(rows)
    leader = max(names, key=lambda name: rows[name].value)
    random, errors = np.random.default_rng(0), {name: rows[name].errors for name in names}
    spreads = {
        (a, b): math.sqrt((errors[a] - errors[b]).var() + training[a][0] + training[b][0])
        for a, b in itertools.product(names, names)
    }
    for name, (variance, freedom) in sorted(training.items()):
        if variance:
            errors[name] += math.sqrt(variance) * random.standard_t(freedom, len(errors[name]))
    gaps: dict[str, Estimate] = {}
    while True:
        largest = np.zeros_like(errors[leader])
        for a, b in itertools.combinations(names, 2):
            if spreads[a, b] > NEGLIGIBLE:
                largest = np.maximum(largest, np.abs(errors[a] - errors[b]) / spreads[a, b])
        # The standard errors are themselves uncertain, so the bar is Student's, as far out in the tail.
        level = np.clip(ndtr(np.quantile(largest, 0.95)), 0.975, 1 - 1e-12)
        for name in set(names) - {leader}:
            pair, spread = (rows[leader], rows[name]), spreads[leader, name]
            reach = float(stdtrit(max(_freedom(*pair), 1), level)) * spread
            gap = rows[leader].value - rows[name].value
            gaps[name] = _around(gap, reach if spread > NEGLIGIBLE else _unseen_margin(*pair), rows[name])
        tied = [name for name in names if name == leader or not is_above_zero(gaps[name])]
        if tied == names:
            return gaps
        names = tied


def differences(
    rows: Mapping[str, Draws], reference: str, controls: frozenset[str] = frozenset()
) -> dict[str, Difference]:
    """Each other row less the reference. Intervals are for one comparison; `p_holm` allows for all."""
    from scipy.special import stdtr

    training = _training_noise({name: row for name, row in rows.items() if name not in controls})
    training |= {name: seed_noise(row) for name, row in rows.items() if name in controls}
    base, estimates, p_values = rows[reference], {}, {}
    for name, row in rows.items():
        if name == reference:
            continue
        gap, mine, theirs = row.value - base.value, training[name], training[reference]
        error, freedom = _paired_error(row, base, (mine[0] + theirs[0], max(mine[1], theirs[1])))
        estimates[name] = _around(gap, t_quantile(freedom) * error, row)
        p_values[name] = float(2 * stdtr(freedom, -abs(gap) / max(error, NEGLIGIBLE)))
    corrected = holm(np.array(list(p_values.values())))
    return {
        name: Difference(estimates[name], p_value, float(p_holm))
        for (name, p_value), p_holm in zip(p_values.items(), corrected, strict=True)
    }


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    corrected = np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return corrected.clip(max=1)


def drop(before: Draws, after: Draws) -> Estimate:
    """`before` less `after`, for the same models on two sets of different patients."""
    if not (before.defined and after.defined):
        return Estimate()
    sources = [sampling_noise(before), sampling_noise(after)]
    if len(before.seeds) == len(after.seeds):
        gaps = tuple(np.subtract(before.seeds, after.seeds))
        sources.append(seed_noise(Draws(before.values, before.patients, seeds=gaps)))
    error, freedom = combine(*sources)
    reach = float(np.hypot(t_quantile(freedom) * error, _unseen_margin(before, after)))
    return _around(before.value - after.value, reach, before)


def chance_auroc_spread(present: int, absent: int) -> float:
    """The SD of AU-ROC under chance for so many patients with and without a class (Mann and Whitney)."""
    return math.sqrt((present + absent + 1) / (12 * present * absent)) if present and absent else math.inf


def is_nearly_perfect(auroc: Draws, patients: int) -> bool:
    """On a small set such a score has a wide interval, yet chance would give it under once in a hundred."""
    spread = chance_auroc_spread(auroc.patients, max(patients - auroc.patients, auroc.patients))
    return auroc.value >= max(0.95, 0.5 + 2.33 * spread)


def _paired_error(row: Draws, base: Draws, *training: Noise) -> tuple[float, float]:
    """The standard error of the two rows' gap, and its degrees of freedom."""
    error, freedom = combine((float((row.errors - base.errors).var()), _freedom(row, base)), *training)
    if not error and abs(row.value - base.value) > NEGLIGIBLE:
        error = _unseen_margin(row, base) / t_quantile(freedom)
    return error, freedom


def _freedom(one: Draws, other: Draws) -> int:
    """A gap in decisions rests only on patients whom the rows decide differently, as in McNemar's test."""
    patients = min(one.patients, other.patients)
    if one.right_calls is not None and other.right_calls is not None:
        patients = min(patients, np.count_nonzero(~np.isclose(one.right_calls, other.right_calls)))
    return int(patients) - 1


def _around(gap: float, reach: float, like: Draws) -> Estimate:
    span = float(like.bounds[1] - like.bounds[0])
    return Estimate(gap, max(gap - reach, -span), min(gap + reach, span))


def _unseen_margin(*rows: Draws) -> float:
    """A perfect score is the same in every resample, yet uncertain: its interval says by how much."""
    intervals = [estimate(row) for row in rows if row.errors.std() < NEGLIGIBLE]
    return sum((interval.high or 0) - (interval.low or 0) for interval in intervals)


def _training_noise(methods: Mapping[str, Draws]) -> dict[str, Noise]:
    """A few seeds say little about one method, so each gets at least the variance pooled over all methods."""
    repeated = [row for row in methods.values() if len(row.seeds) > 1]
    freedom = sum(len(row.seeds) - 1 for row in repeated)
    pooled = sum(row.seed_variance * (len(row.seeds) - 1) for row in repeated) / max(freedom, 1)
    return {
        name: (max(row.seed_variance, pooled) / max(len(row.seeds), 1), freedom)
        for name, row in methods.items()
    }
