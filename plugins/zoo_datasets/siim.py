"""SIIM-FISABIO-RSNA COVID-19: the DICOM download, or a resized copy with `meta.csv`."""

from pathlib import Path

import zoo

CREDIT = "SIIM-FISABIO-RSNA COVID-19: Lakhani et al.; labelled by SIIM, FISABIO and RSNA radiologists."
NEGATIVE = "Negative for Pneumonia"
CLASSES = ("Atypical Appearance", "Indeterminate Appearance", NEGATIVE, "Typical Appearance")
SIZE_COLUMNS = ("image_id", "dim0", "dim1")


def detect(root: Path) -> bool:
    if (root / "train_study_level.csv").is_file():
        return True
    sizes = root / "meta.csv"
    return sizes.is_file() and sizes.read_bytes().startswith(b"image_id,dim0,dim1,split")


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    folders = [source.labels, root] if source.labels else [root]
    if not (study_table := _beside("train_study_level.csv", folders)):
        raise zoo.InputError(f"{root} has no train_study_level.csv. Give the tables' folder with --labels.")
    labels = _study_labels(study_table)
    images = zoo.read_table(study_table.with_name("train_image_level.csv"), ["id", "StudyInstanceUID"])
    rows = list(
        zip(
            images.column("id"), images.column("StudyInstanceUID"), images.parse("label", _boxes), strict=True
        )
    )
    boxed_studies = {study for _, study, boxes in rows if boxes}
    frames = _frames(_beside("meta.csv", folders))
    patients = _patients(_beside("patients.csv", folders))

    files = zoo.FileIndex(root)
    samples, set_aside, notes = [], [], set()
    for row, (name, study, boxes) in enumerate(rows):
        image = name.removesuffix("_image")
        if study not in labels:
            raise images.fault(row, f"its study is not in {study_table.name}. Download both tables again.")
        if study in boxed_studies and not boxes:
            # The radiologists drew on one image of a study only, so its twins falsely look clear.
            set_aside.append(zoo.SetAside(image, "an unannotated twin of an image with boxes"))
        elif found := files.find(image):
            id, path = found
            is_copy = path.suffix.lower() != ".dcm"
            regions = (
                zoo.Regions(boxes, frame=frames.get(image)) if boxes or labels[study] == NEGATIVE else None
            )
            if boxes and is_copy and image not in frames:
                regions = None
                notes.add("Boxes are left out where no meta.csv gives the size that they refer to.")
            patient = patients.get(image)  # A DICOM file's header has it too.
            if is_copy and not patient:
                patient = study
                notes.add(
                    "Without patients.csv, studies stand in for patients, who may then cross the split."
                )
            samples.append(
                zoo.Sample(
                    id,
                    (path,),
                    frozenset([labels[study]]),
                    group=patient,
                    regions=regions,
                    columns={"study": study},
                )
            )
    set_aside += files.set_aside(source)
    return zoo.Dataset(
        "siim", tuple(samples), CLASSES, credit=CREDIT, notes=tuple(sorted(notes)), set_aside=tuple(set_aside)
    )


def _beside(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _study_labels(path: Path) -> dict[str, str]:
    table = zoo.read_table(path, ["id", *CLASSES])
    labels = {}
    for row, (study, *ticks) in enumerate(table.select("id", *CLASSES)):
        if ticks.count("1") != 1:
            raise table.fault(row, "a study needs exactly one 1.")
        labels[study.removesuffix("_study")] = CLASSES[ticks.index("1")]
    return labels


def _boxes(cell: str) -> tuple[zoo.Box, ...]:
    """From repeats of `opacity 1 xmin ymin xmax ymax`. `none 1 0 0 1 1` is no box."""
    groups = (text.split() for text in cell.split("opacity")[1:])
    return tuple(
        zoo.Box(float(left), float(top), float(right), float(bottom))
        for _, left, top, right, bottom in groups
    )


def _frames(path: Path | None) -> dict[str, tuple[int, int]]:
    """Each original's width and height. `dim0` is the height."""
    if not path:
        return {}
    table = zoo.read_table(path, SIZE_COLUMNS)
    sizes = zip(table.parse("dim1", int), table.parse("dim0", int), strict=True)
    return dict(zip(table.column("image_id"), sizes, strict=True))


def _patients(path: Path | None) -> dict[str, str]:
    return zoo.read_table(path, ["imageid", "patientid"]).lookup("imageid", "patientid") if path else {}


LAYOUT = zoo.LayoutSpec("siim", detect, read, "SIIM-FISABIO-RSNA COVID-19 X-rays, with boxes")
