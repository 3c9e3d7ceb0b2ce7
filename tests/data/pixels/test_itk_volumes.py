"""The files are written by hand from the formats' descriptions, not by the library that reads them."""

import gzip
import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import zoo
from tests.data.pixels.files import cut_in_half
from zoo.data.cache import cache_bytes, prepare

pytest.importorskip("SimpleITK")

VOLUME = np.random.default_rng(0).integers(-1000, 100, (4, 6, 8), np.int16)
"""Hounsfield units, from the feet up, as DICOM shows them."""
IN_LUNG_WINDOW = (VOLUME + 1350) / 1500


def metaimage(path, stored=VOLUME, more="", voxels="LOCAL", sides="8 6 4"):
    header = f"ObjectType = Image\nNDims = 3\n{more}DimSize = {sides}\nElementType = MET_SHORT\n"
    path.write_bytes(
        f"{header}ElementDataFile = {voxels}\n".encode() + stored.tobytes() * (voxels == "LOCAL")
    )
    return path


def nrrd(path, content, more):
    header = f"NRRD0004\ntype: short\ndimension: 3\nsizes: 8 6 4\nendian: little\n{more}\n\n"
    path.write_bytes(header.encode() + content)
    return path


def test_every_kind_gives_the_same_view_as_dicom(tmp_path):
    (tmp_path / "voxels.raw").write_bytes(VOLUME.tobytes())
    ras = "encoding: gzip\nspace: right-anterior-superior\nspace directions: (1,0,0) (0,1,0) (0,0,5)"
    files = [
        metaimage(tmp_path / "plain.mha"),
        metaimage(tmp_path / "no extension"),
        metaimage(tmp_path / "flipped.mha", VOLUME[::-1, ::-1], "TransformMatrix = 1 0 0 0 -1 0 0 0 -1\n"),
        metaimage(tmp_path / "apart.mhd", voxels="voxels.raw"),
        nrrd(tmp_path / "plain.nrrd", VOLUME.tobytes(), "encoding: raw"),
        nrrd(tmp_path / "ras.nrrd", gzip.compress(VOLUME[:, ::-1, ::-1].tobytes()), ras),
        nrrd(tmp_path / "apart.nhdr", b"", "encoding: raw\ndata file: ./voxels.raw"),
    ]
    for file in files:
        assert_allclose(zoo.read_scan(file), IN_LUNG_WINDOW, atol=1e-6, err_msg=file.name)
        assert cache_bytes([zoo.Sample("a", (file,))], []) == 4 * 128**2


def test_a_change_to_the_voxels_alone_is_noticed(tmp_path):
    samples, keys = [zoo.Sample("a", (metaimage(tmp_path / "a.mhd", voxels="a.raw"),))], set()
    for turn in range(2):
        (tmp_path / "a.raw").write_bytes((VOLUME - 50 * turn).tobytes())
        os.utime(tmp_path / "a.raw", (turn, turn))
        keys.add(int(prepare(samples, []).keys[0]))
    assert len(keys) == 2


def test_bad_volumes_are_refused(tmp_path):
    (tmp_path / "outside.raw").write_bytes(VOLUME.tobytes())
    (tmp_path / "data").mkdir()
    for file, message in [
        (cut_in_half(metaimage(tmp_path / "a.mha")), "truncated"),
        (cut_in_half(nrrd(tmp_path / "a.nrrd", VOLUME.tobytes(), "encoding: raw")), "truncated"),
        (metaimage(tmp_path / "b.mha", sides="8 6 4001"), "more than 4,000 slices"),
        (metaimage(tmp_path / "c.mhd", voxels="absent.raw"), r"absent\.raw is not beside it"),
        (metaimage(tmp_path / "data/d.mhd", voxels="../outside.raw"), "another folder"),
    ]:
        with pytest.raises(zoo.InputError, match=message):
            zoo.read_scan(file)


def test_a_missing_library_is_named_and_never_skipped(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    with pytest.raises(zoo.InputError, match="pip install SimpleITK"):
        prepare([zoo.Sample("a", (metaimage(tmp_path / "a.mha"),))], [], skip_unreadable=True)
