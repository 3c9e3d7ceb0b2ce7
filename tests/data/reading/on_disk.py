"""Small folders, tables and DICOM files to read."""

import io
import os
import re
import shlex
from collections import Counter
from unittest import mock

import openpyxl
import pytest
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

import zoo
import zoo_datasets
from zoo.cli import app
from zoo.data.reading import read_data

_buffer = io.BytesIO()
Image.new("L", (8, 8)).save(_buffer, "PNG")
PNG = _buffer.getvalue()


def put(root, *names, content=PNG):
    """Write files; a name that ends in `/` is an empty folder."""
    for name in names:
        path = root / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_bytes(content)
    return root


def text(path, *lines):
    put(path.parent, path.name, content="\n".join(lines).encode())
    return path


def workbook(path, *rows, merge=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if merge:
        book.active.merge_cells(merge)
    book.save(path)
    return path


def dicom(path, *, pixels=True, sop_class=SecondaryCaptureImageStorage, **tags):
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    file.SOPClassUID, file.SOPInstanceUID = sop_class, generate_uid(entropy_srcs=[str(path)])
    if pixels:
        file.Rows = file.Columns = file.BitsAllocated = file.BitsStored = 8
        file.HighBit, file.PixelRepresentation, file.SamplesPerPixel = 7, 0, 1
        file.PhotometricInterpretation = "MONOCHROME2"
        file.PixelData = bytes(range(64)) * tags.get("NumberOfFrames", 1)
    for keyword, value in {"Modality": "DX", **tags}.items():
        setattr(file, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


def ct_series(folder, heights, *, study="1.1", series="1.1.1", prefix="IM", **tags):
    for number, height in enumerate(heights):
        dicom(
            folder / f"{prefix}{number}",
            Modality="CT",
            StudyInstanceUID=study,
            SeriesInstanceUID=series,
            InstanceNumber=number,
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            ImagePositionPatient=[0, 0, height],
            **tags,
        )


def read(path, **options):
    return read_data([zoo.Source(path, **options)], zoo_datasets.zoo_layouts())


def labels(dataset):
    return {sample.id: "|".join(sorted(sample.labels)) for sample in dataset.samples}


def each(dataset, field):
    return [getattr(sample, field) for sample in dataset.samples]


def reasons(dataset):
    return Counter(item.reason for item in dataset.set_aside)


def counts(dataset):
    return Counter(label for sample in dataset.samples for label in sample.labels)


def parts(dataset):
    return Counter(each(dataset, "split"))


def audited(path, **options):
    return read_data([zoo.Source(path, **options)], zoo_datasets.zoo_layouts(), need_labels=False)


class _Parsed(BaseException):
    pass


def advice(path, **options):
    """What each command that the refusal prints then reads, through the real command line."""
    with pytest.raises(zoo.InputError) as refusal:
        read(path, **options)

    def stop(source, *_):
        raise _Parsed(source)

    results = []
    for line in re.findall(r"^ +zoo (.*)", str(refusal.value), re.MULTILINE):
        words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
        with mock.patch("zoo.data.reading.sources.find_samples", stop), pytest.raises(_Parsed) as parsed:
            app(words, standalone_mode=False)
        results.append(read_data([parsed.value.args[0]], zoo_datasets.zoo_layouts()))
    assert results, refusal.value
    return results
