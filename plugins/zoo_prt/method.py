"""PRT's five steps. Each is cached, so rows that differ only in a later step share the earlier ones."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import load_file, save_file
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

import zoo
from zoo_prt.dictionary import Dictionary
from zoo_prt.networks import SOURCE_CLASSES, Pretext, Transfer

IMAGES_PER_CLUSTER = 10
PAPER_HEAD_LR_FACTOR = 10.0
LARGER_RIDGES = (0.03, 0.3, 2.0)
DICTIONARY_SETTINGS = ("classifier", "sparsity", "ridge", "ridge_search")
TRANSFER_SETTINGS = ("epochs", "lr", "head_lr_factor", "probe", "checkpoint")


class PRT(zoo.Method):
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "backbone": "resnet50.a1_in1k",
        "pretext_epochs": 15,
        "pretext_lr": 3e-4,
        "head_lr_factor": PAPER_HEAD_LR_FACTOR,
        "classifier": "fusion",
        "sparsity": 50,
        "ridge": 0.003,
        "ridge_search": True,
    }

    def __init__(self, settings: Mapping[str, Any], task: zoo.Task, device: str = "cpu") -> None:
        super().__init__(settings, task, device)
        self.m1 = Pretext(settings, device, settings["pretext_epochs"])
        self.m2 = Transfer(settings, task, device)
        self.dictionary: Dictionary | None = None
        self.ridge = settings["ridge"]
        self._uses_network = settings["classifier"] != "dictionary"
        self._uses_dictionary = settings["classifier"] != "network"
        # A step's cache key leaves out the settings that only later steps read.
        self._m2_key = {name: value for name, value in settings.items() if name not in DICTIONARY_SETTINGS}
        self._m1_key = {name: value for name, value in self._m2_key.items() if name not in TRANSFER_SETTINGS}

    @classmethod
    def default_weights(cls, settings: Mapping[str, Any]) -> str | None:
        return zoo.BackboneMethod.default_weights(settings)

    @classmethod
    def extra_images(cls, settings: Mapping[str, Any]) -> tuple[str, ...]:
        return zoo.BackboneMethod.extra_images(settings)

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        zoo.BackboneMethod.check(settings)
        if settings["classifier"] not in ("fusion", "network", "dictionary"):
            raise zoo.InputError("classifier must be fusion, network or dictionary.")
        if (
            min(settings["sparsity"], settings["ridge"], settings["pretext_lr"]) <= 0
            or settings["pretext_epochs"] < 0
        ):
            raise zoo.InputError(
                "sparsity, ridge and pretext_lr must be above 0, and pretext_epochs 0 or more."
            )

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        # 1. Cluster the unlabelled images.
        clusters = self._cluster(self._choose_pool(train.inputs, context), context)
        # 2. Pre-text: train M1 to predict the clusters.
        _fit_or_reuse(self.m1, clusters, _empty(val), context, self._m1_key)
        # 3. Transfer: fine-tune M2, a copy of M1, on the labels.
        if self._uses_network:
            self.m2.source = self.m1.network
            _fit_or_reuse(self.m2, train, val, context, self._m2_key)
        # 4. Make a dictionary of M1's features of the training images.
        if self._uses_dictionary:
            self._fit_dictionary(train, val, context)
        # 5. Fusion has nothing to fit: `_fuse` averages the two at prediction.
        context.notes.extend(_departures(self.settings))

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        return self._fuse(self.m2.predict, inputs)

    def predict_scores(self, inputs: zoo.Inputs) -> zoo.Prediction:
        return self._fuse(self.m2.predict_scores, inputs)

    def save(self, folder: Path) -> None:
        for name, network in self._networks.items():
            (folder / name).mkdir()
            network.save(folder / name)
        if self.dictionary:
            arrays = {"features": self.dictionary.features, "labels": self.dictionary.labels}
            save_file({**arrays, "ridge": np.array([self.ridge])}, folder / "dictionary.safetensors")

    def load(self, folder: Path) -> None:
        for name, network in self._networks.items():
            network.load(folder / name)
        if self._uses_dictionary:
            stored = load_file(folder / "dictionary.safetensors")
            self.dictionary = Dictionary(stored["features"], stored["labels"], self.settings["sparsity"])
            self.ridge = stored["ridge"].item()

    def cost(self) -> zoo.Cost:
        """Both networks, and a pass over the dictionary for the dense code and for each sparse atom."""
        costs = [cost for network in self._networks.values() if (cost := network.cost())]
        if self.dictionary:
            atoms = self.dictionary.features
            costs.append(zoo.Cost(atoms.size, atoms.size * (1 + min(self.dictionary.sparsity, *atoms.shape))))
        # M2 starts from M1, but M1 counts only where it is kept.
        trained = [cost.trained_params for cost in costs if cost.trained_params is not None]
        macs = [cost.macs for cost in costs if cost.macs is not None]
        return zoo.Cost(
            sum(cost.params for cost in costs),
            sum(macs) if len(macs) == len(costs) else None,
            sum(trained) if trained else None,
        )

    @property
    def _networks(self) -> dict[str, zoo.NetworkMethod]:
        """Those that a prediction needs."""
        used = (("m1", self.m1, self._uses_dictionary), ("m2", self.m2, self._uses_network))
        return {name: network for name, network, needed in used if needed}

    def _choose_pool(self, train: zoo.Inputs, context: zoo.Context) -> zoo.Inputs:
        if not self.settings["pretext_epochs"]:
            return _empty(train)
        pool = context.pool if context.pool is not None and len(context.pool) > 1 else train
        if pool is train:
            context.notes.append("With no --pool, the pre-text step used the training images.")
        if (count := cluster_count(len(pool))) < SOURCE_CLASSES:
            context.notes.append(
                f"A pool of {len(pool):,} images allows {count} clusters; the paper uses {SOURCE_CLASSES:,}."
            )
        return pool.take(np.argsort(pool.keys))  # By content, so that file names change no cluster.

    def _cluster(self, pool: zoo.Inputs, context: zoo.Context) -> zoo.Examples:
        """The pool, labelled by k-means on the features of the network as it was pretrained."""
        labels = np.zeros((len(pool), SOURCE_CLASSES), np.int8)
        examples = zoo.Examples(pool, labels, zoo.RegionSet.unannotated(len(pool)))

        def k_means(folder: Path) -> None:
            pretrained = Pretext(self.settings, self.device, epochs=0)
            pretrained.fit(examples, _empty(examples), context)
            features = normalize(pretrained.head_inputs(pool).numpy())
            count = min(cluster_count(len(pool)), len(np.unique(features, axis=0)))
            np.save(folder / "clusters.npy", KMeans(count, random_state=context.seed).fit_predict(features))

        if len(pool):
            clusters = np.load(context.cached(["clusters", self._m1_key], k_means) / "clusters.npy")
            labels[np.arange(len(pool)), clusters] = 1
        return examples

    def _fit_dictionary(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        def extract(folder: Path) -> None:
            for name, part in (("train", train), ("val", val)):
                np.save(folder / f"{name}.npy", self.m1.features(part.inputs))

        folder = context.cached(["dictionary", self._m1_key], extract)
        self.dictionary = Dictionary(np.load(folder / "train.npy"), train.labels, self.settings["sparsity"])
        if self.settings["ridge_search"]:
            ridges = [self.ridge, *(ridge for ridge in LARGER_RIDGES if ridge > self.ridge)]
            probabilities = self.dictionary.probabilities(np.load(folder / "val.npy"), ridges)
            brier_scores = np.square(probabilities - val.labels).sum(axis=(1, 2))
            self.ridge = ridges[brier_scores.argmin()]

    def _fuse(self, m2: Callable[[zoo.Inputs], zoo.Prediction], inputs: zoo.Inputs) -> zoo.Prediction:
        """The mean of M2's probabilities (the paper's rho) and the dictionary's (its q)."""
        network = m2(inputs) if self._uses_network else zoo.Prediction()
        probabilities = [] if network.scores is None else [network.scores]
        if self.dictionary:
            probabilities.append(self.dictionary.probabilities(self.m1.features(inputs), [self.ridge])[0])
        return zoo.Prediction(np.mean(probabilities, axis=0), heatmaps=network.heatmaps)


def cluster_count(images: int) -> int:
    return max(2, min(SOURCE_CLASSES, images // IMAGES_PER_CLUSTER))


def _empty[T: (zoo.Inputs, zoo.Examples)](samples: T) -> T:
    return samples.take(np.arange(0))


def _fit_or_reuse(
    network: zoo.NetworkMethod, train: zoo.Examples, val: zoo.Examples, context: zoo.Context, key: object
) -> None:
    def fit(folder: Path) -> None:
        network.fit(train, val, context)
        network.save(folder)
        (folder / "trained.json").write_text(
            json.dumps([network.trained_params, network.split.frozen]), "utf-8"
        )

    folder = context.cached([network.stage, key], fit)
    network.load(folder)  # Also in the row that trained it, so that every row predicts from the same state.
    network.trained_params, frozen = json.loads((folder / "trained.json").read_text("utf-8"))
    network.split_at(frozen)  # M1 and M2 share their frozen stages, so each image goes through those once.


def _departures(settings: Mapping[str, Any]) -> list[str]:
    """For the board, where a row's recipe is only "fast" or "paper"."""
    notes = ["PRT's epochs and learning rates are our choice in every recipe."]
    if settings["freeze"] and settings["pretext_epochs"]:
        notes.append("Its first stages are frozen; the paper's pre-text step changes every layer.")
    if settings["classifier"] != "dictionary" and settings["head_lr_factor"] != PAPER_HEAD_LR_FACTOR:
        factor = settings["head_lr_factor"]
        notes.append(f"Its head's learning rate is {factor:g} times the body's; the paper has 10.")
    return notes
