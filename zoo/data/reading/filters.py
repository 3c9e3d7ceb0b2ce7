"""Which of a source's images are wanted: `--where`, `--views`, and one kind of image at a time."""

from collections import Counter

from zoo.contract.errors import InputError, counted, suggestion
from zoo.contract.samples import Dataset, Sample, Source
from zoo.data.reading.dicom_export import Headers, dicom_keyword
from zoo.data.reading.raw_dataset import noting, setting_aside
from zoo.data.reading.views import is_frontal, is_lateral
from zoo.data.reading.words import class_key, name_key

_X_RAY = {"cr", "dx", "dr", "rg", "xr", "cxr", "xray"}


def choose(dataset: Dataset, source: Source, headers: Headers) -> Dataset:
    for column, value in source.where.items():
        dataset = _where(dataset, column, value, headers)
    _refuse_mixed(dataset)
    return _by_view(dataset, source)


def _where(dataset: Dataset, column: str, wanted: str, headers: Headers) -> Dataset:
    known = {name_key(name): name for name in {name for sample in dataset.samples for name in sample.columns}}
    own = known.get(name_key(column))
    keyword = None if own else dicom_keyword(column)

    def value_of(sample: Sample) -> str:
        return headers.tag(sample, keyword) if keyword else sample.columns.get(own or "", "")

    values = {sample.id: value_of(sample) for sample in dataset.samples}
    if not any(values.values()):
        raise InputError(
            f"--where: there is no column or DICOM tag '{column}'. {suggestion(column, known.values())}"
        )
    keys = {class_key(part.strip()) for part in wanted.split("|")}
    if own == "modality" and "xray" in keys:
        keys |= _X_RAY
    chosen = {value for value in set(values.values()) if class_key(value) in keys}
    if not chosen:
        present = [value for value, _ in Counter(filter(None, values.values())).most_common(20)]
        raise InputError(f"--where: no image has {column}={wanted}. {suggestion(wanted, present)}")
    return setting_aside(
        dataset, lambda sample: None if values[sample.id] in chosen else "not chosen by --where"
    )


def _refuse_mixed(dataset: Dataset) -> None:
    modalities = Counter(sample.columns.get("modality", "") for sample in dataset.samples)
    ct = sum(count for name, count in modalities.items() if class_key(name) == "ct")
    x_ray = sum(count for name, count in modalities.items() if class_key(name) in _X_RAY)
    if ct and x_ray:
        raise InputError(
            f"{dataset.name} mixes CT ({counted(ct, 'file')}) with X-ray ({counted(x_ray, 'file')}). "
            "Choose with --where modality=CT or --where modality=X-ray."
        )


def _by_view(dataset: Dataset, source: Source) -> Dataset:
    views = {sample.columns.get("view", "") for sample in dataset.samples}
    lateral = {view for view in views if is_lateral(view)}
    if source.views == "frontal" and "view" not in map(name_key, source.where):
        reason = "a lateral view, which --views all keeps"
        dataset = setting_aside(
            dataset, lambda sample: reason if sample.columns.get("view") in lateral else None
        )
    known = lateral | {view for view in views if is_frontal(view)}

    def is_unknown(sample: Sample) -> bool:
        modality = sample.columns.get("modality", "")
        should_have_one = class_key(modality) != "ct" if modality else bool(known)
        return should_have_one and sample.columns.get("view") not in known

    unknown = sum(map(is_unknown, dataset.samples))
    return (
        noting(dataset, f"Kept although the view is unknown: {counted(unknown, 'image')}.")
        if unknown
        else dataset
    )
