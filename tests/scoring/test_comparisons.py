import numpy as np
import pytest
from scipy import stats

from tests.scoring.simulation import draw_cohort, draw_patients
from zoo.scoring.comparisons import differences, drop, gaps_to_leader, holm, is_above_zero, paired_gap
from zoo.scoring.intervals import Draws, over_seeds
from zoo.scoring.ranking import areas, areas_over_folds
from zoo.scoring.resamples import Resamples


def called_worse(samples, aurocs, runs, resamples, seeds=1, seed_spread=0.0, prevalence=0.3, folds=1):
    """(runs, methods): whether each was called worse than that run's leader."""
    random = np.random.default_rng([samples, runs, seeds])
    calls = []
    for run in range(runs):
        patients = draw_patients(samples, samples * prevalence, random)
        weights = Resamples.draw(patients.groups, resamples, run)
        fold = patients.folds(folds)
        rarest, rows = int(weights.patients(patients.positive)), {}
        for index, auroc in enumerate(aurocs):
            models = (patients.scores(each, random) for each in random.normal(auroc, seed_spread, seeds))
            values = [
                areas_over_folds(patients.positive, scores, np.arange(samples), weights, fold)[0]
                for scores in models
            ]
            rows[str(index)] = over_seeds([Draws(each, rarest) for each in values])
        gaps = gaps_to_leader(rows)
        calls.append([name in gaps and is_above_zero(gaps[name]) for name in rows])
    return np.array(calls)


def sizes(short):
    return [(short, 250), pytest.param(500, 1000, marks=pytest.mark.slow)]


@pytest.mark.parametrize(
    ("samples", "prevalence", "folds"),
    [(200, 0.3, 1), (600, 0.3, 1), (600, 0.3, 5), (4000, 0.02, 1), (4000, 0.02, 5)],
)
@pytest.mark.parametrize(("runs", "resamples"), sizes(60))
def test_equal_methods_are_seldom_called_worse(samples, prevalence, folds, runs, resamples):
    share = (
        called_worse(samples, [0.85] * 10, runs, resamples, prevalence=prevalence, folds=folds)
        .any(axis=1)
        .mean()
    )
    print(samples, prevalence, folds, "false calls", share)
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
        gaps = gaps_to_leader({name: Draws(np.full(1001, value), patients) for name, value in values.items()})
        return {name for name, gap in gaps.items() if is_above_zero(gap)}

    assert wins(30) == {"chance"}
    assert wins(3) == set()


def test_rows_that_are_clearly_behind_cause_no_ties():
    random = np.random.default_rng(0)
    rows = {
        name: Draws(value + np.r_[0, random.normal(0, 0.01, 1000)], 500)
        for name, value in {"best": 0.9, "second": 0.865, **{str(n): 0.6 for n in range(11)}}.items()
    }
    gap = gaps_to_leader(rows)["second"]
    assert gap == gaps_to_leader({name: rows[name] for name in ("best", "second")})["second"]
    assert is_above_zero(gap)


@pytest.mark.parametrize(("auroc", "least", "most"), [(0.9, 0.6, 1), (0.757, 0, 0.07)])
def test_how_often_a_row_is_called_above_a_control_on_203_images_of_94_patients(auroc, least, most):
    random, called = np.random.default_rng(0), []
    for run in range(1000):
        patients = draw_cohort(203, 94, random)
        weights = Resamples.draw(patients.groups, 250, run)
        rarest = int(min(weights.patients(patients.positive), weights.patients(~patients.positive)))
        # A control sees other things than a method does, so their errors have nothing in common.
        scores = patients.scores(auroc, random), patients.with_other_difficulty(random).scores(0.757, random)
        pair = (Draws(areas(patients.positive, each, np.arange(203), weights)[0], rarest) for each in scores)
        called.append(is_above_zero(paired_gap(*pair)))
    print(auroc, "called above the control", np.mean(called))
    assert least <= np.mean(called) <= most


@pytest.mark.parametrize(("gained", "lost"), [(5, 0), (7, 1), (9, 2), (8, 1), (10, 0), (15, 5), (30, 10)])
def test_few_discordant_images_get_the_verdict_of_mcnemars_exact_test(gained, lost):
    at, resamples = np.arange(600), Resamples.draw(np.arange(600), 8000)
    right = {"a": at >= gained, "b": at < 600 - lost}
    rows = {
        name: Draws(resamples.sums(hits) / 600, 600, right_calls=hits * 1.0) for name, hits in right.items()
    }
    exact = stats.binomtest(gained, gained + lost).pvalue
    assert (differences(rows, "a")["b"].p_value < 0.05) == (exact < 0.05)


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


def test_two_rows_with_the_same_predictions_have_no_gap():
    values = np.r_[0.8, np.random.default_rng(0).normal(0.8, 0.05, 200)]
    (gap,) = gaps_to_leader({"a": Draws(values, 50), "b": Draws(values.copy(), 50)}).values()
    assert (gap.value, gap.low, gap.high) == (0, 0, 0)
