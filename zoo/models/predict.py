"""`zoo.load_model`: a saved model put to use, with exactly the preprocessing of its training."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from zoo.api.progress import ProgressDisplay
from zoo.contract.errors import ContractError, InputError
from zoo.contract.progress import Progress
from zoo.contract.samples import Dataset
from zoo.contract.spec import MethodSpec
from zoo.data.cache import prepare, temporary_home
from zoo.data.reading import read_unlabelled
from zoo.harness.machine import find_machine
from zoo.harness.method_code import plugin_digest
from zoo.harness.model import MODEL_FILE, Model, ModelInfo, check_columns
from zoo.harness.plan import resolve_one
from zoo.harness.stored import read_json
from zoo.harness.suite import open_suite
from zoo.models.heatmap_files import draw_heatmap, heatmap_files, unstretched
from zoo.models.predicted import Predicted
from zoo.registry.discovery import Registry
from zoo.storage.files import user_path
from zoo.training.devices import use_device


class LoadedModel:
    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.info.task.classes

    def predict(
        self,
        paths: str | Path | Iterable[str | Path],
        *,
        unit: str | None = None,
        heatmaps: str | Path | None = None,
        skip_unreadable: bool = False,
        quiet: bool = True,
    ) -> Predicted:
        """Predict images, DICOM, scans and folders of them, and draw into the folder `heatmaps` if given.

        `unit` says whether a folder of slices is one "scan" or each "image" stands alone; by default, as in
        training.
        """
        given = [user_path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
        if not given:
            raise InputError("There is nothing to predict. Give at least one image, scan or folder.")
        dataset = self._read(given, unit, skip_unreadable)
        pictures = heatmap_files(user_path(heatmaps), dataset.samples, given) if heatmaps else {}
        # Not the shared cache, so that no patient's pixels stay behind.
        with temporary_home() as home, closing(ProgressDisplay(quiet)) as display:
            return self._predict(dataset, home, pictures, skip_unreadable, display.bar())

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
        self, dataset: Dataset, home: Path, pictures: Mapping[str, Path], skip: bool, progress: Progress
    ) -> Predicted:
        info, size = self.model.info, int(self.model.info.settings["size"])
        prepared = prepare(
            dataset.samples, [size], window=info.window, skip_unreadable=skip, progress=progress, home=home
        )
        samples = [dataset.samples[index] for index in prepared.kept.tolist()]
        names = {name for sample in samples for name in sample.columns}
        check_columns(self.model.spec, {*names, *prepared.file_properties}, "the input")
        columns = {name: np.array([sample.columns.get(name, "") for sample in samples]) for name in names}
        inputs = self.model.with_metadata(prepared.inputs(size), {**columns, **prepared.file_properties})
        try:
            prediction = self.model.predict(inputs)
        except ContractError as error:
            raise InputError(f"The method {info.method} broke the contract: {error}.") from error
        if pictures:
            if prediction.heatmaps is None:
                of_scans = " of scans" if (inputs.lengths > 1).any() else ""
                raise InputError(f"{info.method} gives no heat maps{of_scans}. Leave --heatmaps off.")
            for index, (sample, heatmap) in enumerate(zip(samples, prediction.heatmaps, strict=True)):
                progress("Drawing", index, len(samples))
                slices = inputs.scan(index)
                shown = (
                    slices[len(slices) // 2] if len(slices) > 1 else unstretched(sample.files[0], info.window)
                )
                draw_heatmap(pictures[sample.id], shown, heatmap)
        ids = tuple(sample.id for sample in samples)
        return Predicted(info, ids, prediction, (*dataset.set_aside, *prepared.unreadable))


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
        if (folder / MODEL_FILE).is_file():
            _check_info(folder / MODEL_FILE, registry)
        return LoadedModel(Model.open(folder, registry, device))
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
    entry = registry.find(info.method)
    # The initial weights are not read again, and may have been a file on another machine.
    settings = {key: "none" if key == "weights" else value for key, value in info.settings.items()}
    try:
        resolve_one(info.method, registry, settings)
    except InputError as error:
        raise InputError(f"{file} does not suit the installed method. {error}") from error
    if info.code and entry.module and info.code != plugin_digest(entry):
        logging.getLogger(__name__).warning(
            f"The source of {entry.plugin} has changed since this model was trained. If the change touches "
            "its inputs or its network, the predictions will differ from those that its board scored."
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
