import numpy as np
import pytest
from scipy import stats

from tests.scoring.simulation import draw_patients
from zoo.scoring.comparisons import clear_wins, differences, drop, holm
from zoo.scoring.intervals import Draws, over_seeds
from zoo.scoring.ranking import areas
from zoo.scoring.resamples import Resamples


def called_worse(samples, aurocs, runs, resamples, seeds=1, seed_spread=0.0):
    """(runs, methods): whether each was called worse than that run's leader."""
    random = np.random.default_rng([samples, runs, seeds])
    calls = []
    for run in range(runs):
        patients = draw_patients(samples, samples * 3 // 10, random)
        weights = Resamples.draw(patients.groups, resamples, run)
        rarest, rows = int(weights.patients(patients.positive)), {}
        for index, auroc in enumerate(aurocs):
            models = (patients.scores(each, random) for each in random.normal(auroc, seed_spread, seeds))
            values = [areas(patients.positive, scores, np.arange(samples), weights)[0] for scores in models]
            rows[str(index)] = over_seeds([Draws(each, rarest) for each in values])
        leader, wins = max(rows, key=lambda name: rows[name].value), clear_wins(rows)
        calls.append([(leader, name) in wins for name in rows])
    return np.array(calls)


def sizes(short):
    return [(short, 250), pytest.param(1500, 1000, marks=pytest.mark.slow)]


@pytest.mark.parametrize("samples", [200, 600])
@pytest.mark.parametrize(("runs", "resamples"), sizes(120))
def test_equal_methods_are_seldom_called_worse(samples, runs, resamples):
    share = called_worse(samples, [0.85] * 10, runs, resamples).any(axis=1).mean()
    print(samples, "false calls", share)
    assert share <= 0.07


@pytest.mark.parametrize(("runs", "resamples"), sizes(60))
def test_a_worse_method_is_caught(runs, resamples):
    share = called_worse(600, [0.85] * 9 + [0.75], runs, resamples)[:, -1].mean()
    print("caught", share)
    assert share >= 0.9


@pytest.mark.parametrize(("runs", "resamples"), [(50, 250), pytest.param(500, 1000, marks=pytest.mark.slow)])
def test_three_seeds_allow_for_training_noise(runs, resamples):
    share = called_worse(600, [0.85] * 10, runs, resamples, seeds=3, seed_spread=0.02).any(axis=1).mean()
    print("false calls with three seeds", share)
    assert share <= 0.07


def test_identical_rows_tie_and_a_perfect_score_needs_enough_patients():
    def wins(patients):
        values = {"perfect": 1.0, "twin": 1.0, "chance": 0.5}
        return clear_wins({name: Draws(np.full(1001, value), patients) for name, value in values.items()})

    assert wins(30) == {("perfect", "chance"), ("twin", "chance")}
    assert wins(3) == set()


def test_a_difference_in_accuracy_agrees_with_the_paired_t_test():
    random = np.random.default_rng(3)
    right = {"a": random.random(400) < 0.8, "b": random.random(400) < 0.86}
    resamples = Resamples.draw(np.arange(400), 8000)
    (found,) = differences(
        {name: Draws(resamples.sums(hits) / 400, 400) for name, hits in right.items()}, "a"
    ).values()
    expected = stats.ttest_rel(right["b"] * 1.0, right["a"] * 1.0)
    assert (found.estimate.low, found.estimate.high) == pytest.approx(
        expected.confidence_interval(), abs=0.002
    )
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.2)


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_drop_adds_the_two_sets_variances():
    noise = np.r_[0, np.tile([1, -1], 500)]
    found = drop(Draws(0.9 + 0.03 * noise, 10**6), Draws(0.7 + 0.04 * noise, 10**6))
    assert (found.value, found.low, found.high) == pytest.approx((0.2, 0.2 - 0.098, 0.2 + 0.098), abs=1e-4)
