"""A plugin of methods that take no time. Each `fit` leaves a line in the file that TOY_FITS names."""

import errno
import json
import os
from pathlib import Path
from typing import ClassVar

import numpy as np

import zoo


class Ridge(zoo.Method):
    """Ridge regression on a thumbnail. `noise` drowns it, and `fault` breaks it."""

    defaults: ClassVar = {"size": 8, "penalty": 1.0, "noise": 0.0, "fault": "", "weights": "none"}

    def fit(self, train, val, context):
        with Path(os.environ["TOY_FITS"]).open("a") as fits:
            pool = None if context.pool is None else len(context.pool)
            weights = context.weights and context.weights.read_text()
            print(
                json.dumps({**self.settings, "seed": context.seed, "pool": pool, "start": weights}), file=fits
            )
        match self.settings["fault"] or os.environ.get("TOY_FAULT"):
            case "raise":
                raise ValueError("cannot use SECRET-0001.png")
            case "memory":
                raise MemoryError
            case "disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            case "exit":
                raise SystemExit(3)
            case "interrupt":
                raise KeyboardInterrupt
        x = self._features(train.inputs)
        gram = x.T @ x + self.settings["penalty"] * np.eye(x.shape[1])
        self.matrix = np.linalg.solve(gram, x.T @ train.labels.clip(0))
        self.matrix += self.settings["noise"] * np.random.default_rng(context.seed).normal(
            size=self.matrix.shape
        )

    def predict(self, inputs):
        scores = np.round(self._features(inputs) @ self.matrix, 2)  # Rounded, so that there are ties.
        faulty = {"shape": scores[:, :1], "nan": scores * np.nan}
        return zoo.Prediction(faulty.get(self.settings["fault"], scores), probabilities=False)

    def save(self, folder):
        np.save(folder / "matrix.npy", self.matrix)

    def load(self, folder):
        self.matrix = np.load(folder / "matrix.npy")

    def _features(self, inputs):
        return np.column_stack([inputs.images().reshape(len(inputs), -1) / 255, np.ones(len(inputs))])


class Logistic(Ridge):
    """The same, as probabilities."""

    def predict(self, inputs):
        odds = np.exp(4 * self._features(inputs) @ self.matrix)
        return zoo.Prediction(
            odds / (1 + odds) if self.task.multilabel else odds / odds.sum(1, keepdims=True)
        )


class Curved(Logistic):
    """The same, with a made-up learning curve of two stages."""

    def fit(self, train, val, context):
        context.observe(zoo.Epoch("warm/up", 1, 2.0, None, None, 4))
        context.observe(zoo.Epoch("training", 1, 0.5, 1.0, 0.75, 3))
        context.observe(zoo.Epoch("training", 2, 0.25, 0.5, 0.875, 3))
        super().fit(train, val, context)


@zoo.hookimpl
def zoo_methods():
    return [
        zoo.MethodSpec("ridge", method=Ridge),
        zoo.MethodSpec(
            "stiff", method=Ridge, settings={"penalty": 100.0}, recipes={"fast": {}, "paper": {"size": 9}}
        ),
        zoo.MethodSpec("pooled", method=Ridge, uses_pool=True),
        zoo.MethodSpec("boxed", method=Ridge, settings={"size": 20}, needs=("regions",), fallback="ridge"),
        zoo.MethodSpec("single", method=Ridge, settings={"size": 24}, handles=()),
        zoo.MethodSpec("logistic", method=Logistic),
        zoo.MethodSpec("curved", method=Curved, default=False),
        zoo.MethodSpec("unwritten", method="no_such_module:Method"),
    ]
