import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import zoo
from tests.training.builders import Tiny, fitted, make, spots
from zoo.contract.errors import ContractError
from zoo.training.loop import learning_rate_factor
from zoo.training.losses import classification_loss


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
@pytest.mark.parametrize("checkpoint", ["best", "last"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, optimiser, checkpoint):
    settings = {"epochs": 4, "lr": 0.05, "optimiser": optimiser, "checkpoint": checkpoint}
    whole, unbroken = fitted(Tiny, tmp_path / "whole", **settings)
    started = []

    def interrupt(label, done, total):
        if "epoch 3" in label and done == 1 and not started:
            raise KeyboardInterrupt
        if started and "epoch" in label:
            started.append(label)

    context = zoo.Context(0, tmp_path, progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        make(Tiny, **settings).fit(spots(24), spots(8, seed=1), context)
    started.append("again")
    resumed = make(Tiny, **settings)
    resumed.fit(spots(24), spots(8, seed=1), context)

    assert "epoch 3" in started[1]
    assert [each.train_loss for each in context.history] == [each.train_loss for each in unbroken.history]
    test = spots(6, seed=2).inputs
    assert np.array_equal(resumed.predict(test).scores, whole.predict(test).scores)


def test_progress_and_observers_get_each_epochs_figures_once_across_an_interruption(tmp_path):
    class Scripted(Tiny):
        def training_loss(self, examples):
            return 0 * super().training_loss(examples) + 1 / (len(observed) + 1)

        def validate(self, val):
            return 1.0, [0.6, None, 0.9][len(observed)]

    def observe(epoch):
        observed.append((epoch.number, epoch.val_score))
        if epoch.number == 1:
            raise KeyboardInterrupt

    labels, observed = [], []
    context = zoo.Context(0, tmp_path, progress=lambda label, *_: labels.append(label), observe=observe)
    with pytest.raises(KeyboardInterrupt):
        make(Scripted, epochs=3).fit(spots(8), spots(8, seed=1), context)
    make(Scripted, epochs=3).fit(spots(8), spots(8, seed=1), context)

    assert observed == [(1, 0.6), (2, None), (3, 0.9)]
    assert [label for label in labels if "epoch" in label] == [
        "training, epoch 1/3",
        "training, epoch 2/3 (loss 1.000, val score 0.600)",
        "training, epoch 3/3 (loss 0.500)",
    ]


def test_the_epoch_with_the_best_validation_score_is_kept(tmp_path):
    class Scripted(Tiny):
        def validate(self, val):
            seen.append(self.network[-1].weight.detach().clone())
            return 1.0, [0.6, 0.9, None, 0.7][len(seen) - 1]

    seen = []
    method, _ = fitted(Scripted, tmp_path, epochs=4)
    assert [torch.equal(method.network[-1].weight, each) for each in seen] == [False, True, False, False]


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(ContractError, match="diverged to NaN in epoch"):
        fitted(Tiny, tmp_path, lr=1e30, optimiser="sgd")


def test_a_last_batch_of_one_does_not_break_batch_norm(tmp_path):
    method, context = fitted(zoo.BackboneMethod, tmp_path, spots(9), batch_size=4, epochs=1)
    assert math.isfinite(context.history[0].train_loss)
    sizes = [[len(each) for each in method.batches(spots(n), np.random.default_rng(0))] for n in (9, 10, 3)]
    assert sizes == [[4, 4], [4, 4, 2], [3]]


def test_each_epoch_augments_differently(tmp_path):
    class Watched(Tiny):
        def batches(self, train, rng):
            return [train]

        def augment(self, batch):
            seen.append(super().augment(batch))
            return seen[-1]

    seen = []
    fitted(Watched, tmp_path)
    assert not torch.equal(seen[0].images, seen[1].images)


def test_the_learning_rate_warms_up_and_follows_a_cosine_to_its_floor():
    settings = {"warmup": 2, "epochs": 6, "schedule": "cosine", "lr": 0.1, "final_lr": 0.01}
    factors = [learning_rate_factor(settings, done, 0.5) for done in (0, 1.5, 2, 4, 6)]
    assert factors == pytest.approx([0.25, 1, 1, 0.55, 0.1])


def test_unknown_labels_add_no_loss():
    logits = torch.tensor([[0.0, 9.0], [math.log(3), -9.0]])
    loss = classification_loss(logits, torch.tensor([[1.0, -1], [0, -1]]), multilabel=True)
    assert loss.item() == pytest.approx((math.log(2) + math.log(4)) / 2)


def test_multi_label_learns_despite_unknown_labels(tmp_path):
    train = spots(48)
    train.labels[::3, 0] = zoo.UNKNOWN
    method, _ = fitted(
        Tiny, tmp_path, train, task=replace(make(Tiny).task, multilabel=True), epochs=12, lr=0.03
    )
    scores = method.predict(spots(8, seed=3).inputs).scores
    assert scores[1::2, 1].min() > scores[::2, 1].max()


def test_confident_scores_do_not_tie():
    method = make(Tiny, replace(make(Tiny).task, multilabel=True))
    assert len(np.unique(method.scores(torch.tensor([[18.0, 19.0], [20.0, 21.0]])))) == 4


def test_a_network_of_the_wrong_width_is_named(tmp_path):
    class Wide(Tiny):
        def build(self, weights):
            return super().build(weights).append(torch.nn.Linear(2, 5))

    with pytest.raises(ContractError, match=r"\(batch, 2\), and returned \(8, 5\)"):
        fitted(Wide, tmp_path)
