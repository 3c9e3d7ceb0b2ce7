"""Which differences are more than noise, from resamples that all rows share."""

import itertools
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

_NORMAL_QUANTILE = 1.959964


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    p_value: float
    p_holm: float


@dataclass(frozen=True)
class _Noise:
    """The variance that training adds to one row's mean score."""

    variance: float
    freedom: int


def clear_wins(rows: Mapping[str, Draws], controls: frozenset[str] = frozenset()) -> set[tuple[str, str]]:
    """The (better, worse) pairs, with a 5% chance in all of any that is false.

    The data picks the leader, so the bar is the largest standardised error over every pair of rows.
    """
    names = sorted(rows)
    pairs = list(itertools.combinations(names, 2))
    if not pairs:
        return set()
    training = _training_noise(rows, controls)
    random = np.random.default_rng(0)
    errors = {name: rows[name].errors for name in names}
    spreads = {
        (a, b): np.sqrt((errors[a] - errors[b]).var() + training[a].variance + training[b].variance)
        for a, b in pairs
    }
    for name in names:
        if (noise := training[name]).variance:
            errors[name] += np.sqrt(noise.variance) * random.standard_t(noise.freedom, len(errors[name]))
    largest = np.zeros_like(errors[names[0]])
    for (a, b), spread in spreads.items():
        if spread > NEGLIGIBLE:
            largest = np.maximum(largest, np.abs(errors[a] - errors[b]) / spread)
    patients = min(row.patients for row in rows.values())
    bar = max(np.quantile(largest, 0.95) / _NORMAL_QUANTILE, 1) * t_quantile(patients - 1)
    wins = set()
    for (a, b), spread in spreads.items():
        better, worse = (a, b) if rows[a].value > rows[b].value else (b, a)
        margin = bar * spread if spread > NEGLIGIBLE else _unseen_margin(rows[a], rows[b])
        if rows[better].value - rows[worse].value > margin + NEGLIGIBLE:
            wins.add((better, worse))
    return wins


def differences(
    rows: Mapping[str, Draws], reference: str, controls: frozenset[str] = frozenset()
) -> dict[str, Difference]:
    """Each other row less the reference. Intervals are for one comparison; `p_holm` allows for all."""
    from scipy.special import stdtr

    training, base = _training_noise(rows, controls), rows[reference]
    estimates, p_values = {}, {}
    for name, row in rows.items():
        if name == reference:
            continue
        gap, mine, theirs = row.value - base.value, training[name], training[reference]
        error, freedom = combine(
            (float((row.errors - base.errors).var()), min(row.patients, base.patients) - 1),
            (mine.variance + theirs.variance, max(mine.freedom, theirs.freedom)),
        )
        if not error and abs(gap) > NEGLIGIBLE:
            error = _unseen_margin(row, base) / t_quantile(freedom)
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
    steady = [side for side in (before, after) if side.errors.std() < NEGLIGIBLE]
    reach = float(np.hypot(t_quantile(freedom) * error, _unseen_margin(*steady)))
    return _around(before.value - after.value, reach, before)


def _around(gap: float, reach: float, like: Draws) -> Estimate:
    span = float(like.bounds[1] - like.bounds[0])
    return Estimate(gap, max(gap - reach, -span), min(gap + reach, span))


def _unseen_margin(*rows: Draws) -> float:
    """A perfect score is the same in every resample, yet uncertain: its interval says by how much."""
    intervals = [estimate(row) for row in rows]
    return sum((interval.high or 0) - (interval.low or 0) for interval in intervals)


def _training_noise(rows: Mapping[str, Draws], controls: frozenset[str]) -> dict[str, _Noise]:
    """A few seeds say little about one method, so each gets at least the variance pooled over all methods."""
    repeated = [row for name, row in rows.items() if name not in controls and len(row.seeds) > 1]
    freedom = sum(len(row.seeds) - 1 for row in repeated)
    pooled = sum(row.seed_variance * (len(row.seeds) - 1) for row in repeated) / max(freedom, 1)
    return {
        name: _Noise(
            max(row.seed_variance, 0 if name in controls else pooled) / max(len(row.seeds), 1),
            max(freedom, len(row.seeds) - 1),
        )
        for name, row in rows.items()
    }
