import numpy as np
import pytest

from zoo import Prediction, RegionSet, Task
from zoo.contract.errors import ContractError
from zoo.harness.prediction_checks import checked
from zoo.harness.predictions import load_parts, save_parts
from zoo.harness.records import GroundTruth, SplitPredictions

EVEN = np.full((3, 2), 0.5)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (EVEN, "must return a zoo.Prediction"),
        (Prediction(), "no scores"),
        (Prediction(EVEN.T), r"wrong shape: \(2, 3\), where \(3, 2\)"),
        (Prediction(EVEN * np.inf), "NaN or infinite"),
        (Prediction(EVEN * 4), "outside 0..1"),
        (Prediction(EVEN / 2), "sum to 1"),
        (Prediction(decisions=EVEN), "True or False"),
        (Prediction(decisions=EVEN > 0), "exactly one"),
        (Prediction(heatmaps=EVEN), "wrong shape"),
    ],
)
def test_a_broken_prediction_is_refused(returned, message):
    with pytest.raises(ContractError, match=message):
        checked(returned, 3, Task(("a", "b")))


@pytest.mark.parametrize("multilabel", [False, True])
def test_predictions_come_back_exactly_whatever_the_names(tmp_path, multilabel):
    classes, ids = ("a|b", "=é", '"q",\n'), np.array(["=1.png", "../é.png", "'x|y.png", "-1"])
    decisions = np.array([[1, 1, 0], [0, 0, 0], [1, 0, 1]] if multilabel else np.eye(3), bool)
    truth = GroundTruth(
        "t", classes, multilabel, ids, np.arange(4), np.zeros((4, 3)), RegionSet.unannotated(4)
    )
    scores = np.random.default_rng(0).normal(size=(3, 3))
    save_parts(
        tmp_path, truth, {"test": SplitPredictions(np.array([0, 2, 3]), Prediction(scores, False, decisions))}
    )
    part = load_parts(tmp_path, truth)["test"]
    assert part.indices.tolist() == [0, 2, 3] and not part.prediction.probabilities
    assert (part.prediction.scores == scores).all() and (part.prediction.decisions == decisions).all()
