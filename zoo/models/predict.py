"""`zoo.load_model`: a saved model put to use, with exactly the preprocessing of its training."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL.Image import Image

from zoo.api.progress import ProgressDisplay
from zoo.contract.errors import ContractError, InputError
from zoo.contract.progress import Progress
from zoo.contract.samples import Dataset
from zoo.contract.spec import MethodSpec
from zoo.data.cache import prepare, temporary_home
from zoo.data.familiar import unfamiliar
from zoo.data.reading import pair_laterals, read_unlabelled
from zoo.harness.ensemble import Ensemble, open_model
from zoo.harness.machine import find_machine
from zoo.harness.method_code import plugin_digest
from zoo.harness.model import FAMILIAR_FILE, MODEL_FILE, STATE_FOLDER, Model, ModelInfo, sizes_in
from zoo.harness.plan import resolve_one
from zoo.harness.public import HIDDEN
from zoo.harness.samples import Samples, check_columns, prepare_views
from zoo.harness.stored import read_json
from zoo.harness.suite import open_suite
from zoo.models.heatmap_files import draw_heatmap, heatmap_files, unstretched
from zoo.models.in_memory import InMemory, as_samples, one_by_one
from zoo.models.predicted import Predicted
from zoo.registry.discovery import Registry
from zoo.storage.files import user_path
from zoo.training.devices import use_device


class LoadedModel:
    def __init__(self, model: Model | Ensemble, familiar: dict[str, Any] | None) -> None:
        self.model = model
        self._familiar = familiar

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.info.task.classes

    def predict(
        self,
        paths: str | Path | InMemory | Iterable[str | Path | InMemory],
        *,
        unit: str | None = None,
        heatmaps: str | Path | Literal[False] | None = None,
        skip_unreadable: bool = False,
        force: bool = False,
        quiet: bool = True,
    ) -> Predicted:
        """Predict images, DICOM, scans, folders and manifests, or else arrays and PIL images.

        `unit` says whether a folder of slices is one "scan" or each "image" stands alone; by default, as in
        training. `heatmaps` is a folder to draw them into, or `False` to save the time of making them.
        `force` names a class even for an input that is far outside the training images.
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
        in_memory = [item for item in items if isinstance(item, np.ndarray | Image)]
        if 0 < len(in_memory) < len(items):
            raise InputError("Give either paths, or arrays and PIL images, in one call.")
        given = [] if in_memory else list(map(user_path, items))
        # Not the shared cache, so that no patient's pixels stay behind.
        with temporary_home() as home, closing(ProgressDisplay(quiet)) as display:
            if in_memory:
                dataset = Dataset("the input", as_samples(in_memory, home), ())
            else:
                dataset = self._read(given, unit, skip_unreadable)
            pictures = heatmap_files(user_path(heatmaps), dataset.samples, given) if heatmaps else {}
            predicted = self._predict(
                dataset, home, pictures, heatmaps is not False, skip_unreadable, display.bar()
            )
        return replace(predicted, force=force)

    def _read(self, given: Sequence[Path], unit: str | None, skip: bool) -> Dataset:
        if unit not in (None, "image", "scan"):
            raise InputError(f"--unit is scan or image, not '{unit}'.")
        scans = unit == "scan" if unit else self.model.info.scans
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
    ) -> Predicted:
        info = self.model.info
        members = self.model.members if isinstance(self.model, Ensemble) else [self.model]
        sizes, further = sizes_in(info.settings), {name for each in members for name in each.wants.images}
        views = pair_laterals(dataset.samples, dataset.samples) if "lateral" in further else []
        paired = {view.id for view in views if view}
        wanted = [sample for sample in dataset.samples if sample.id not in paired]
        pixels = prepare(
            wanted, sizes, window=info.window, skip_unreadable=skip, progress=progress, home=home
        )
        kept = [wanted[index] for index in pixels.kept.tolist()]
        are_scans = bool((pixels.file_properties["slices"] != "1").any())
        if further and are_scans:
            raise InputError(f"{info.method} works on single images. Give --unit image.")

        names = {name for sample in kept for name in sample.columns}
        columns = {name: np.array([sample.columns.get(name, "") for sample in kept]) for name in names}
        columns |= pixels.file_properties
        for member in members:
            check_columns(member.spec, columns, "the input")
        samples = Samples(pixels, np.arange(len(kept)), columns, info.window)
        if paired:
            laterals = prepare_views(
                pair_laterals(kept, dataset.samples), sizes, info.window, skip, progress, home
            )
            samples = replace(samples, laterals=laterals)
        try:
            prediction = self.model.predict_samples(samples, maps)
        except ContractError as error:
            raise InputError(f"The method {info.method} broke the contract: {error}.") from error

        if pictures:
            if prediction.heatmaps is None:
                of_scans = " of scans" if are_scans else ""
                raise InputError(f"{info.method} gives no heat maps{of_scans}. Leave --heatmaps off.")
            squares = pixels.inputs(max(sizes))
            for index, (sample, heatmap) in enumerate(zip(kept, prediction.heatmaps, strict=True)):
                progress("Drawing", index, len(kept))
                slices = squares.scan(index)
                shown = (
                    slices[len(slices) // 2] if len(slices) > 1 else unstretched(sample.files[0], info.window)
                )
                draw_heatmap(pictures[sample.id], shown, heatmap)
        notes = tuple(unfamiliar(self._familiar, pixels)) if self._familiar else None
        ids = tuple(sample.id for sample in kept)
        return Predicted(info, ids, prediction, (*dataset.set_aside, *pixels.unreadable), notes)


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
    folder, (_, registry) = user_path(model), open_suite(None, {"plugins": plugins, "methods": methods})
    machine = find_machine(device)
    for sentence in machine.passed_over:
        logging.getLogger(__name__).warning(sentence)
    use_device(device := machine.devices[0])
    try:
        for file in (*folder.glob(MODEL_FILE), *folder.glob(f"{STATE_FOLDER}/*/{MODEL_FILE}")):
            _check_info(file, registry)
        familiar = [json.loads(file.read_text("utf-8")) for file in folder.glob(FAMILIAR_FILE)]
        return LoadedModel(open_model(folder, registry, device), next(iter(familiar), None))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The model in {folder} cannot be loaded ({type(error).__name__}: {str(error)[:300]}). Copy the "
            "whole folder again, and install the version of its method that trained it."
        ) from error


def _check_info(file: Path, registry: Registry) -> None:
    """A stranger may have written it, so its settings pass the checks that a user's own would."""
    info = read_json(file, ModelInfo)
    if (entry := registry.find(info.method)).spec.received:
        raise InputError(f"{file} is damaged: it names no method. Copy it again.")
    # The initial weights are not read again, and may have been a file on another machine.
    settings = {
        key: "none" if key == "weights" else value for key, value in info.settings.items() if key != "sizes"
    }
    try:
        resolve_one(info.method, registry, settings)
    except InputError as error:
        raise InputError(f"{file} does not suit the installed method. {error}") from error
    if info.code and entry.module and info.code != plugin_digest(entry):
        logging.getLogger(__name__).warning(
            f"The source of {entry.plugin} has changed since this model was trained. If the change touches "
            "its inputs or its network, the predictions will differ from those that its board scored."
        )
    if hidden := [key for key, value in info.settings.items() if value == HIDDEN and key != "backbone"]:
        logging.getLogger(__name__).warning(
            f"{file} is public, so it withholds the path in {', '.join(hidden)}. If the method needs that to "
            "predict, write it in."
        )
    classes = info.task.classes
    if (
        not classes
        or len(set(classes)) < len(classes)
        or not set(info.task.lesion_classes) <= set(classes)
        or info.positive not in (None, *classes)
        or (info.thresholds is not None and len(info.thresholds) != len(classes))
    ):
        raise InputError(f"{file} is damaged: its classes and thresholds do not fit together. Copy it again.")
