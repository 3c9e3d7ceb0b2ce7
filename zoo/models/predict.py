"""`zoo.load_model`: a saved model put to use, with exactly the preprocessing of its training."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from zoo.api.progress import ProgressDisplay
from zoo.contract.errors import ContractError, InputError
from zoo.contract.examples import Prediction
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Dataset
from zoo.contract.spec import MethodSpec
from zoo.data.cache import temporary_home
from zoo.data.familiar import unfamiliar
from zoo.data.reading import read_unlabelled
from zoo.harness.ensemble import Ensemble
from zoo.harness.model import FAMILIAR_FILE, MODEL_FILE, Model, read_model_info, sizes_in
from zoo.harness.samples import check_columns
from zoo.harness.suite import open_suite
from zoo.models.compiled import FEWEST_IMAGES, GraphCache
from zoo.models.heatmap_files import draw_heatmap, heatmap_files, unstretched
from zoo.models.in_memory import InMemory, as_samples, one_by_one
from zoo.models.later_maps import WithLaterMaps
from zoo.models.opening import loading, open_checked, warn_of_differences
from zoo.models.predicted import Predicted
from zoo.models.streaming import Part, Stream
from zoo.registry.discovery import Registry
from zoo.storage.files import user_path

IMAGES_TO_CHECK_A_GRAPH = 8


@dataclass(frozen=True)
class _Said:
    """Of one part of the inputs."""

    ids: list[str]
    keys: np.ndarray
    prediction: Prediction
    notes: list[str]


class LoadedModel:
    def __init__(self, folder: Path, registry: Registry, device: str) -> None:
        self._open = partial(open_checked, folder.absolute(), registry, device)
        with loading(folder):
            self.info = read_model_info(folder)
            familiar = [json.loads(file.read_text("utf-8")) for file in folder.glob(FAMILIAR_FILE)]
            self._familiar = next(iter(familiar), None)
            self._graphs = GraphCache(folder, entry := registry.find(self.info.method), device)
            self._compiled = self._graphs.open(self.info)
        if self._compiled:
            warn_of_differences(folder / MODEL_FILE, self.info, entry, self._graphs.source_digest())
        self._model = None if self._compiled else self._open()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.info.task.classes

    @property
    def model(self) -> Model | Ensemble:
        """With its method's own code. Where a graph gives the scores, only heat maps need that."""
        if self._model is None:
            if not self._graphs.is_of_the_same_files():
                raise InputError("The model's folder has changed since it was loaded. Load it again.")
            self._model = self._open()
        return self._model

    def predict(
        self,
        paths: str | Path | InMemory | Iterable[str | Path | InMemory],
        *,
        unit: str | None = None,
        heatmaps: str | Path | bool | None = None,
        skip_unreadable: bool = False,
        force: bool = False,
        quiet: bool = True,
    ) -> Predicted:
        """Predict images, DICOM, scans, folders and manifests, or else arrays and PIL images.

        `unit` says whether a folder of slices is one "scan" or each "image" stands alone; by default, as in
        training. `heatmaps` is a folder to draw them into, or `True` to make them now; by default they are
        made from the same inputs when `prediction.heatmaps` is first read. `force` names a class even for an
        input that is far outside the training images.
        """
        items: list[Any] = (
            one_by_one(paths)
            if isinstance(paths, np.ndarray | Image)
            else [paths]
            if isinstance(paths, str | Path)
            else list(paths)
        )
        if not items:
            raise InputError("There is nothing to predict. Give at least one image, scan or folder.")
        in_memory = [item.copy() for item in items if isinstance(item, np.ndarray | Image)]
        if 0 < len(in_memory) < len(items):
            raise InputError("Give either paths, or arrays and PIL images, in one call.")
        given = [] if in_memory else list(map(user_path, items))
        on_disk = self._read(given, unit, skip_unreadable) if given else None

        def run(maps: str | Path | bool, progress: Progress) -> tuple[Predicted, np.ndarray]:
            # Not the shared cache, so that no patient's pixels stay behind.
            with temporary_home() as home:
                dataset = on_disk or Dataset("the input", as_samples(in_memory, home), ())
                draws = maps and not isinstance(maps, bool)
                pictures = heatmap_files(user_path(str(maps)), dataset.samples, given) if draws else {}
                return self._predict(dataset, home, pictures, bool(maps), skip_unreadable, progress)

        def later_maps() -> Prediction:
            advice = "Heat maps are made when they are first read. For them at once, give heatmaps=True."
            try:
                again, keys_now = run(True, silent)
            except InputError as error:
                raise InputError(f"{error}\n{advice}") from error
            if not np.array_equal(keys, keys_now):
                raise InputError(f"The files have changed since they were predicted.\n{advice}")
            return again.prediction

        with closing(ProgressDisplay(quiet)) as display:
            predicted, keys = run(heatmaps or False, display.bar())
        if heatmaps is None and predicted.prediction.heatmaps is None:
            predicted = replace(predicted, prediction=WithLaterMaps.of(predicted.prediction, later_maps))
        return replace(predicted, force=force)

    def _read(self, given: Sequence[Path], unit: str | None, skip: bool) -> Dataset:
        if unit not in (None, "image", "scan"):
            raise InputError(f"--unit is scan or image, not '{unit}'.")
        scans = unit == "scan" if unit else self.info.scans
        try:
            return read_unlabelled(given, "scan" if scans else "image", skip_unreadable=skip)
        except InputError as error:
            if unit or "--unit" not in str(error):
                raise
            own, other = ("scan", "image") if scans else ("image", "scan")
            raise InputError(
                f"{error}\nThis model was trained on {own}s, so --unit {own} is its default. "
                f"To use it on {other}s all the same, give --unit {other}."
            ) from error

    def _predict(
        self,
        dataset: Dataset,
        home: Path,
        pictures: Mapping[str, Path],
        maps: bool,
        skip: bool,
        progress: Progress,
    ) -> tuple[Predicted, np.ndarray]:
        """Also returns the hashes of the pixels."""
        model = self._compiled if self._compiled and not maps else self.model
        members = model.members if isinstance(model, Ensemble) else [model]
        further = {name for each in members for name in each.wants.images}
        stream, done = Stream(dataset.samples, self.info, "lateral" in further, skip), 0
        compiles = not (maps or self._compiled) and len(stream.wanted) >= FEWEST_IMAGES

        def predict_part(part: Part) -> _Said:
            nonlocal model, done
            pixels = part.samples.pixels
            if further and pixels.has_scans:
                raise InputError(f"{self.info.method} works on single images. Give --unit image.")
            for member in members:
                check_columns(member.spec, part.samples.columns, "the input")
            progress("Predicting", done, len(stream.wanted))
            if compiles and not done:
                some = np.arange(min(len(part.readable), IMAGES_TO_CHECK_A_GRAPH))
                self._compiled = self._graphs.build(model, pixels.inputs(members[0].wants.size).take(some))
                model = self._compiled or model
            done += len(part.readable)
            try:
                prediction = model.predict_samples(part.samples, maps)
            except ContractError as error:
                raise InputError(f"The method {self.info.method} broke the contract: {error}.") from error
            if pictures:
                self._draw(part, prediction.heatmaps, pictures)
            notes = unfamiliar(self._familiar, pixels) if self._familiar else []
            return _Said([sample.id for sample in part.readable], pixels.keys, prediction, notes)

        said = stream.map(predict_part, home)
        ids = tuple(name for part in said for name in part.ids)
        notes = tuple(note for part in said for note in part.notes) if self._familiar else None
        prediction = _joined([part.prediction for part in said])
        predicted = Predicted(self.info, ids, prediction, (*dataset.set_aside, *stream.unreadable), notes)
        return predicted, np.concatenate([part.keys for part in said])

    def _draw(self, part: Part, heatmaps: np.ndarray | None, pictures: Mapping[str, Path]) -> None:
        if heatmaps is None:
            of_scans = " of scans" if part.samples.pixels.has_scans else ""
            raise InputError(f"{self.info.method} gives no heat maps{of_scans}. Leave --heatmaps off.")
        squares = part.samples.pixels.inputs(max(sizes_in(self.info.settings)))
        for index, (sample, heatmap) in enumerate(zip(part.readable, heatmaps, strict=True)):
            slices = squares.scan(index)
            is_scan = len(slices) > 1
            shown = slices[len(slices) // 2] if is_scan else unstretched(sample.files[0], self.info.window)
            draw_heatmap(pictures[sample.id], shown, heatmap)


def load_model(
    model: str | Path,
    *,
    plugins: Sequence[str | Path] = (),
    methods: Sequence[MethodSpec] = (),
    device: str = "auto",
) -> LoadedModel:
    """Open a folder such as `RUN/models/resnet18`. No code from it runs, and nothing is downloaded.

    Its method must be installed, or be in one of the loose files `plugins` or among the specs `methods`.
    """
    _, registry = open_suite(None, {"plugins": plugins, "methods": methods})
    return LoadedModel(user_path(model), registry, device)


def _joined(parts: Sequence[Prediction]) -> Prediction:
    arrays: dict[str, Any] = {}
    for name in ("scores", "decisions", "heatmaps"):
        each = [getattr(part, name) for part in parts]
        arrays[name] = None if any(values is None for values in each) else np.concatenate(each)
    return replace(parts[0], **arrays)
