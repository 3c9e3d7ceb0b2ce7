"""A method that is no network: it implements the contract itself."""

from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import zoo


class Logistic(zoo.Method):
    defaults: ClassVar = {"size": 16, "alpha": 1.0}

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        model = LogisticRegression(alpha=self.settings["alpha"], max_iter=1000)
        model.fit(pixels(train.inputs), train.labels.argmax(axis=1))
        # A row for every class: scikit-learn leaves out those it never saw, and the first of two.
        self.weight = np.zeros((len(self.task.classes), model.n_features_in_))
        self.bias = np.full(len(self.task.classes), -np.inf)
        self.bias[model.classes_] = 0
        rows = model.classes_[-len(model.coef_) :]
        self.weight[rows], self.bias[rows] = model.coef_, model.intercept_

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        return zoo.Prediction(softmax(pixels(inputs) @ self.weight.T + self.bias, axis=1))

    def save(self, folder: Path) -> None:
        np.savez(folder / "logistic.npz", weight=self.weight, bias=self.bias)

    def load(self, folder: Path) -> None:
        with np.load(folder / "logistic.npz") as stored:
            self.weight, self.bias = stored["weight"], stored["bias"]


def pixels(inputs: zoo.Inputs) -> np.ndarray:
    return inputs.images().reshape(len(inputs), -1) / 255
