"""From a score's resamples to its 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

NEGLIGIBLE = 1e-7
"""A standard error below this is rounding in the float32 weights."""
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval. `None` is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Draws:
    """One score, observed and resampled."""

    values: np.ndarray
    """The observed value, then one for each resample. NaN is undefined."""
    patients: int
    """How many patients the score rests on: usually those of the rarest class."""
    bounds: tuple[float, float] = (0, 1)
    seeds: tuple[float, ...] = ()
    """Each training seed's observed value, when `values` is their mean."""
    inflation: float = 0.0
    """How much of the score noise alone may have added, for one that noise can only raise."""
    runs_high: bool = False
    """Whether the score is too high on average, as resamples then show by lying higher still."""
    right_calls: np.ndarray | None = None
    """For a score of decisions: how many of each patient's were right."""

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    @property
    def errors(self) -> np.ndarray:
        """Each resample less the observed value; 0 where a resample lost a whole class."""
        errors = self.values[1:] - self.values[0]
        return np.where(np.isnan(errors), 0, errors)

    @property
    def seed_variance(self) -> float:
        """Between single seeds; 0 when there is only one."""
        return float(np.var(self.seeds, ddof=1)) if len(self.seeds) > 1 else 0.0


def average(parts: Sequence[Draws]) -> Draws:
    """The mean of those that are defined, resting on as few patients as the weakest."""
    defined = [part for part in parts if part.defined]
    if len(defined) < 2:
        return (defined or parts)[0]
    values = np.stack([part.values for part in defined])
    # A resample that loses a rare class keeps that class's observed value, so the mean stays over one set.
    values = np.where(np.isnan(values), values[:, :1], values).mean(axis=0)
    inflation = sum(part.inflation for part in defined) / len(defined)
    patients = min(part.patients for part in defined)
    return Draws(values, patients, defined[0].bounds, inflation=inflation, runs_high=defined[0].runs_high)


def patients_behind_mean(patients: np.ndarray) -> int:
    """How many patients a mean over classes rests on, given each class's: usually the rarest's; 0 if none.

    One very rare class among many is a small part of the mean, and alone would stretch its interval from 0
    to 1. So up to ten, this is Satterthwaite's degrees of freedom for variances of 1 / patients.
    """
    patients = patients[patients > 0]
    if len(patients) <= 2:
        return int(min(patients, default=0))
    freedom = (1 / patients).sum() ** 2 / (1 / patients**2 / np.maximum(patients - 1, 1)).sum()
    return int(max(patients.min(), min(freedom, 10)))


def over_seeds(seeds: Sequence[Draws]) -> Draws:
    return replace(average(seeds), seeds=tuple(seed.value for seed in seeds if seed.defined))


def t_quantile(freedom: float) -> float:
    """Student's two-sided 95% point."""
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), 0.975))


def combine(*sources: tuple[float, float]) -> tuple[float, float]:
    """Independent (variance, degrees of freedom) pairs as a standard error and Welch's degrees of freedom."""
    total = sum(variance for variance, _ in sources)
    if total < NEGLIGIBLE**2:
        return 0.0, max(sources[0][1], 1)
    return math.sqrt(total), total**2 / sum(variance**2 / max(freedom, 1) for variance, freedom in sources)


def sampling_noise(draws: Draws) -> tuple[float, float]:
    resampled = draws.values[1:][~np.isnan(draws.values[1:])]
    return float(resampled.var()) if len(resampled) else 0.0, draws.patients - 1


def seed_noise(draws: Draws) -> tuple[float, float]:
    return draws.seed_variance / max(len(draws.seeds), 1), len(draws.seeds) - 1


def estimate(draws: Draws) -> Estimate:
    """Wilson's interval, at the sample size that would give the bootstrap's standard error.

    Percentile intervals cover too little near 1 and with few patients, and have no width at a perfect score.
    """
    if not draws.defined:
        return Estimate()
    error, freedom = combine(sampling_noise(draws), seed_noise(draws))
    if draws.bounds == UNBOUNDED or draws.inflation:
        reach = max(t_quantile(freedom) * error, draws.inflation)
        low, high = max(draws.value - reach, draws.bounds[0]), min(draws.value + reach, draws.bounds[1])
        return Estimate(draws.value, low, high)
    floor, span = draws.bounds[0], draws.bounds[1] - draws.bounds[0]
    share = min(max((draws.value - floor) / span, 0), 1)
    if share * (1 - share) < 1e-12 or draws.patients < 2:
        size = float(max(draws.patients, 1))
    elif error == 0:  # The same in every resample, as a constant prediction's AU-ROC is.
        return Estimate(draws.value, draws.value, draws.value)
    else:
        size = share * (1 - share) / (error / span) ** 2
    pull = t_quantile(freedom) ** 2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = floor + span * max(centre - reach, 0), floor + span * min(centre + reach, 1)
    if draws.runs_high and len(draws.errors):
        low = max(low - max(float(draws.errors.mean()), 0), floor)
    return Estimate(draws.value, min(low, draws.value), max(high, draws.value))
