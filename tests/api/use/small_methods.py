"""A loose plugin with quick methods, most of them broken in one way."""

import numpy as np
from scipy.special import softmax

import zoo


class Means(zoo.Method):
    """The nearest class mean of the darkest and the brightest part of the lungs."""

    defaults = {"size": 16}  # noqa: RUF012

    def features(self, inputs):
        lungs = np.sort(inputs.images()[:, 3:13, 2:14].reshape(len(inputs), -1) / 25)
        return np.stack([lungs[:, :20].mean(axis=1), lungs[:, -20:].mean(axis=1)], axis=1)

    def fit(self, train, val, context):
        members = (train.labels == 1).T
        self.means = members @ self.features(train.inputs) / members.sum(axis=1, keepdims=True)

    def scores(self, inputs):
        distances = np.linalg.norm(self.features(inputs)[:, None] - self.means, axis=2)
        return np.exp(-distances) if self.task.multilabel else softmax(-distances, axis=1)

    def predict(self, inputs):
        return zoo.Prediction(self.scores(inputs))

    def save(self, folder):
        np.save(folder / "means.npy", self.means)

    def load(self, folder):
        self.means = np.load(folder / "means.npy")


class Maps(Means):
    def predict(self, inputs):
        return zoo.Prediction(self.scores(inputs), heatmaps=inputs.images().astype(float))


class Swapped(Means):
    def scores(self, inputs):
        return super().scores(inputs)[:, ::-1]


class NotANumber(Means):
    def scores(self, inputs):
        return super().scores(inputs) * np.nan


class Logits(Means):
    def scores(self, inputs):
        return np.log(super().scores(inputs))


class SingleLabel(Means):
    def fit(self, train, val, context):
        assert (train.labels.sum(axis=1) == 1).all()
        super().fit(train, val, context)


class BatchScaled(Means):
    def features(self, inputs):
        return 5 * (features := super().features(inputs)) / features.mean()


class Unseeded(Means):
    def fit(self, train, val, context):
        def draw(folder):
            np.save(folder / "noise.npy", np.random.default_rng().normal(0, 0.05, self.means.shape))

        super().fit(train, val, context)
        self.means += np.load(context.cached("noise", draw) / "noise.npy")


class Forgetful(Means):
    def save(self, folder):
        np.save(folder / "means.npy", self.means.round())


class Pickled(Means):
    def save(self, folder):
        super().save(folder)
        (folder / "more.pkl").touch()


class Uncountable(Means):
    def cost(self):
        return zoo.Cost(self.means.size, self.means.size)


class FixedMap(Means):
    def predict(self, inputs):
        return zoo.Prediction(heatmaps=np.pad(np.ones((len(inputs), 5, 6)), [(0, 0), (1, 1), (1, 1)]))


def tiny(outputs):
    from torch import nn

    layers = nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8, outputs))


def detached(outputs):
    network = tiny(outputs)
    network.register_forward_hook(lambda _, given, output: output.detach() + 0 * output)
    return network


@zoo.hookimpl
def zoo_methods():
    small = {"size": 16, "epochs": 1, "augment": "none"}
    return [
        *(zoo.MethodSpec(kind.__name__.lower(), method=kind) for kind in (Means, *Means.__subclasses__())),
        zoo.MethodSpec("mapless", method=Means, outputs=("scores", "heatmaps")),
        zoo.MethodSpec("map-only", method=FixedMap, outputs=("heatmaps",)),
        zoo.MethodSpec("hoarder", method=Means, keeps_training_data=True),
        zoo.MethodSpec("tiny", network=tiny, settings=small),
        zoo.MethodSpec("detached", network=detached, settings=small),
    ]
