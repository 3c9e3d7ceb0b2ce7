"""PRT's stages, in the paper's order. Rows that differ only in later stages share the earlier ones."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import load_file, save_file
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

import zoo
from zoo_prt.dictionary import Dictionary
from zoo_prt.networks import SOURCE_CLASSES, Pretext, Transfer

IMAGES_A_CLUSTER = 10
LARGER_RIDGES = (0.03, 0.3, 2.0)
DICTIONARY_KEYS = ("classifier", "sparsity", "ridge", "ridge_search")
TRANSFER_KEYS = ("epochs", "lr", "head_lr_factor", "probe", "checkpoint")


class PRT(zoo.Method):
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "backbone": "resnet50.a1_in1k",
        "pretext_epochs": 15,
        "pretext_lr": 3e-4,
        "head_lr_factor": 10.0,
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
        self._trained_params: int | None = None

    @classmethod
    def default_weights(cls, settings: Mapping[str, Any]) -> str | None:
        return zoo.BackboneMethod.default_weights(settings)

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
        pool = self._choose_pool(train.inputs, context)
        key = {name: value for name, value in self.settings.items() if name not in DICTIONARY_KEYS}
        pretext_key = {name: value for name, value in key.items() if name not in TRANSFER_KEYS}

        def pretext(folder: Path) -> None:
            self.m1.fit(self._clustered(pool, context), val.take(np.arange(0)), context)
            _keep(self.m1, folder)

        def transfer(folder: Path) -> None:
            self.m2.source = self.m1.network
            self.m2.fit(train, val, context)
            self.m2.source = None
            _keep(self.m2, folder)

        def features(folder: Path) -> None:
            parts = {"train": train.inputs, "val": val.inputs}
            save_file(
                {name: self.m1.head_inputs(part).numpy() for name, part in parts.items()}, folder / "features"
            )

        self._trained_params = _restore(self.m1, context.cached(["pre-text", pretext_key], pretext))
        if self._uses_network:
            trained = _restore(self.m2, context.cached(["transfer", key], transfer))
            self._trained_params = trained + self._trained_params * self._uses_dictionary
        if self._uses_dictionary:
            found = load_file(context.cached(["features", pretext_key], features) / "features")
            self.dictionary = Dictionary(found["train"], train.labels, self.settings["sparsity"])
            self.ridge = self._choose_ridge(self.dictionary, found["val"], val.labels)

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        network = self.m2.predict(inputs) if self._uses_network else zoo.Prediction()
        chances = [] if network.scores is None else [network.scores]
        if self.dictionary:
            chances.append(self.dictionary.chances(self.m1.head_inputs(inputs).numpy(), [self.ridge])[0])
        return zoo.Prediction(np.mean(chances, axis=0), heatmaps=network.heatmaps)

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
        return zoo.Cost(
            sum(cost.params for cost in costs), sum(cost.macs for cost in costs), self._trained_params
        )

    @property
    def _networks(self) -> dict[str, zoo.NetworkMethod]:
        used = (("m1", self.m1, self._uses_dictionary), ("m2", self.m2, self._uses_network))
        return {name: network for name, network, needed in used if needed}

    def _choose_pool(self, train: zoo.Inputs, context: zoo.Context) -> zoo.Inputs:
        if not self.settings["pretext_epochs"]:
            return train.take(np.arange(0))
        pool = context.pool if context.pool is not None and len(context.pool) > 1 else train
        if pool is train:
            context.notes.append("With no --pool, the pre-text stage used the training images.")
        if (count := cluster_count(len(pool))) < SOURCE_CLASSES:
            context.notes.append(
                f"A pool of {len(pool):,} images allows {count} clusters; the paper uses {SOURCE_CLASSES:,}."
            )
        return pool.take(np.argsort(pool.keys))

    def _clustered(self, pool: zoo.Inputs, context: zoo.Context) -> zoo.Examples:
        """The pool, labelled by k-means on the untouched network's features."""
        labels = np.zeros((len(pool), SOURCE_CLASSES), np.int8)
        examples = zoo.Examples(pool, labels, zoo.RegionSet.unannotated(len(pool)))
        if len(pool):
            source = Pretext(self.settings, self.device, epochs=0)
            source.fit(examples, examples.take(np.arange(0)), context)
            features = normalize(source.head_inputs(pool).numpy())
            clusters = KMeans(cluster_count(len(pool)), random_state=context.seed).fit_predict(features)
            labels[np.arange(len(pool)), clusters] = 1
        return examples

    def _choose_ridge(self, dictionary: Dictionary, features: np.ndarray, labels: np.ndarray) -> float:
        """The lambda with the least validation Brier score."""
        ridges = [self.ridge, *(ridge for ridge in LARGER_RIDGES if ridge > self.ridge)]
        if not self.settings["ridge_search"]:
            return self.ridge
        return ridges[np.square(dictionary.chances(features, ridges) - labels).sum(axis=(1, 2)).argmin()]


def cluster_count(images: int) -> int:
    return max(2, min(SOURCE_CLASSES, images // IMAGES_A_CLUSTER))


def _keep(network: zoo.NetworkMethod, folder: Path) -> None:
    network.save(folder)
    (folder / "trained.json").write_text(json.dumps(network.trained_params), "utf-8")


def _restore(network: zoo.NetworkMethod, folder: Path) -> int:
    """Also for the row that computed the stage, so that every row predicts from the same state."""
    network.load(folder)
    return json.loads((folder / "trained.json").read_text("utf-8"))
