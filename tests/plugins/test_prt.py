import numpy as np
import pytest
import torch
from sklearn.linear_model import OrthogonalMatchingPursuit

import zoo
from tests.training.builders import TASK, fitted, make, spots
from zoo_prt import dictionary
from zoo_prt.dictionary import Dictionary, as_probabilities
from zoo_prt.method import PRT, cluster_count

SMALL = {"backbone": "test_resnet", "pretext_epochs": 1, "epochs": 1}


@pytest.mark.parametrize(("atoms", "dimension", "most_for_gram"), [(30, 12, 100), (9, 20, 100), (30, 12, 0)])
def test_the_dictionary_equals_a_direct_solve_plus_omp(atoms, dimension, most_for_gram, monkeypatch):
    monkeypatch.setattr(dictionary, "MOST_ATOMS_FOR_GRAM", most_for_gram)
    rng = np.random.default_rng(0)
    features, queries = rng.random((atoms, dimension)), rng.random((7, dimension))
    labels = np.eye(3)[np.arange(atoms) % 3]
    d = (features / np.linalg.norm(features, axis=1, keepdims=True)).T
    expected = []
    for y in queries / np.linalg.norm(queries, axis=1, keepdims=True):
        dense = np.linalg.solve(d.T @ d + 0.003 * np.eye(atoms), d.T @ y)
        sparse = OrthogonalMatchingPursuit(n_nonzero_coefs=5, fit_intercept=False).fit(d, y).coef_
        q = ((dense + sparse) @ labels).clip(0)
        expected.append(q / q.sum())
    assert Dictionary(features, labels, 5).probabilities(queries, [0.003])[0] == pytest.approx(
        np.array(expected)
    )


def test_negative_sums_still_give_probabilities():
    assert as_probabilities(np.array([[0.3, -0.2, 0.1], [-0.3, -0.1, -0.2]])) == pytest.approx(
        np.array([[0.75, 0, 0.25], [0, 1, 0]])
    )


def test_cluster_counts():
    assert [cluster_count(images) for images in (5, 1200, 50_000)] == [2, 120, 1000]


def test_the_pretext_head_is_frozen_and_the_body_learns_through_it(tmp_path):
    method, _ = fitted(PRT, tmp_path, **SMALL)
    torch.manual_seed(0)
    start = method.m1.build(None)
    assert start.fc.out_features == 1000
    assert torch.equal(method.m1.network.fc.weight, start.fc.weight)
    assert not torch.equal(method.m1.network.conv1[0].weight, start.conv1[0].weight)


def test_transfer_starts_from_m1_with_a_tenfold_learning_rate_for_its_head(tmp_path):
    method, _ = fitted(PRT, tmp_path, **{**SMALL, "epochs": 0, "lr": 3e-4})
    m1, m2 = method.m1.network, method.m2.network.requires_grad_()
    assert torch.equal(m1.conv1[0].weight, m2.conv1[0].weight)
    body, head = method.m2.optimiser().param_groups
    assert (body["lr"], head["lr"]) == pytest.approx((3e-4, 3e-3))
    assert [each.shape for each in head["params"]] == [m2.fc.weight.shape, (len(TASK.classes),)]


def test_arms_share_steps_and_fusion_is_their_mean(tmp_path):
    test, scores, trained = spots(6, seed=2).inputs, {}, {}
    for arm in ("fusion", "network", "dictionary"):
        method, context = fitted(PRT, tmp_path / arm, classifier=arm, **SMALL)
        scores[arm], trained[arm] = method.predict(test).scores, [epoch.stage for epoch in context.history]
    assert method.predict_scores(test).scores == pytest.approx(scores["dictionary"])
    assert trained == {"fusion": ["pre-text", "transfer"], "network": [], "dictionary": []}
    assert scores["fusion"] == pytest.approx((scores["network"] + scores["dictionary"]) / 2)


def test_the_cost_counts_both_networks_and_the_dictionary(tmp_path):
    method, _ = fitted(PRT, tmp_path, **SMALL)
    width = method.m1.network.fc.in_features
    body = make(zoo.BackboneMethod, backbone="test_resnet").cost().params - 2 * (width + 1)
    assert method.cost().params == 2 * body + 1002 * (width + 1) + 24 * width
    assert method.cost().trained_params == 2 * body + 2 * (width + 1)


def test_it_says_when_it_has_no_pool_and_uses_one_when_given(tmp_path):
    assert "no --pool" in fitted(PRT, tmp_path, **SMALL)[1].notes[0]
    context = zoo.Context(0, tmp_path / "pooled", pool=spots(40, seed=9).inputs, scope="pooled")
    make(PRT, **SMALL).fit(spots(24), spots(8, seed=1), context)
    assert context.notes[0] == "A pool of 40 images allows 4 clusters; the paper uses 1,000."


def test_the_board_hears_where_a_row_departs_from_the_paper(tmp_path):
    plain, changed = (
        " ".join(fitted(PRT, tmp_path / str(factor), head_lr_factor=factor, **SMALL)[1].notes)
        for factor in (10.0, 1.0)
    )
    assert "our choice" in plain and "the paper has 10" not in plain
    assert "1 times the body's; the paper has 10" in changed


def test_a_query_that_is_an_atom_is_coded_by_that_atom_alone():
    features = np.random.default_rng(0).random((6, 10))
    query = features[[2]] / np.linalg.norm(features[2])
    codes = Dictionary(features, np.eye(2)[np.arange(6) % 2], 5).sparse_codes(query)
    assert codes[0] == pytest.approx(np.eye(6)[2], abs=1e-6)
