"""Archives stay within the cache, and odd files and folders end quickly and clearly."""

import gzip
import io
import os
import shutil
import tarfile
import zipfile

import openpyxl
import pytest
from openpyxl.styles import PatternFill

from tests.data.reading.on_disk import PNG, advice, each, labels, put, read, reasons, text
from zoo import InputError, read_table
from zoo.data.reading import read_unlabelled
from zoo.data.reading.files import unpacking
from zoo.data.reading.files.walk import MAX_DEPTH
from zoo.data.reading.tables import text as table_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and links")


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_reads_as_its_folder_does(tmp_path, zoo_home, format):
    folder = put(tmp_path / "films", "a/1.png", "b/1.png")
    (tmp_path / "download").mkdir()
    archive = tmp_path / shutil.make_archive(tmp_path / "download/films", format, folder)
    dataset = read(archive)
    assert (dataset.name, labels(dataset)) == ("films", labels(read(folder)))
    assert all(file.is_relative_to(zoo_home) for (file,) in each(dataset, "files"))
    assert list(archive.parent.iterdir()) == [archive]
    assert advice(archive.parent) == [dataset]
    assert len(read_unlabelled([archive], "image").samples) == 2


def test_archives_within_an_archive_and_a_changed_one(tmp_path):
    inner = zipped(tmp_path / "inner.zip", {"1.png": PNG}).read_bytes()
    assert read(zipped(tmp_path / "a.zip", {"covid.zip": inner, "normal\\1.png": PNG})).classes == (
        "covid",
        "normal",
    )
    assert read(zipped(tmp_path / "a.zip", {"x/1.png": PNG, "y/1.png": PNG})).classes == ("x", "y")


@pytest.mark.parametrize(
    "name", ["../../../out.png", "a/../../out.png", "..\\out.png", "{}/out.png", "C:out.png"]
)
def test_no_path_leaves_the_cache(tmp_path, zoo_home, name):
    with pytest.raises(InputError, match="no path within it"):
        read(zipped(tmp_path / "a.zip", {"a/1.png": PNG, name.format(tmp_path): PNG}))
    assert not [*tmp_path.parent.glob("out.png"), *tmp_path.rglob("*.png"), *zoo_home.rglob("*.png")]


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_and_pipes_in_an_archive_are_refused(tmp_path, kind):
    entry = tarfile.TarInfo("a")
    entry.type, entry.linkname = kind, str(tmp_path)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(entry, io.BytesIO())
    with pytest.raises(InputError, match="a link or a device"):
        read(tmp_path / "a.tar")


def test_an_archive_that_is_too_large_or_cut_off_is_refused(tmp_path, zoo_home, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED_BYTES", 1000)
    archive = zipped(tmp_path / "a.zip", {"a/1.png": bytes(10**6)})
    with pytest.raises(InputError, match="the limit for its size"):
        read(archive)
    archive.write_bytes(archive.read_bytes()[:100])
    with pytest.raises(InputError, match="not a whole zip or tar"):
        read(archive)
    assert not list(zoo_home.rglob("*.png"))


def test_a_packed_table_that_is_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table_text, "MAX_TABLE_BYTES", 10**6)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(bytes(5 * 10**6)))
    with pytest.raises(InputError, match="more than 1 MB"):
        read_table(tmp_path / "t.csv.gz", [])


@posix
def test_a_pipe_is_never_opened(tmp_path):
    for name in ("a/pipe.png", "a/pipe", "labels.csv", "manifest.csv", "a.json", "a.zip"):
        os.mkfifo(put(tmp_path, "a/1.png", "b/1.png") / name)
    assert reasons(read(tmp_path)) == {"not an image": 6}
    with pytest.raises(InputError, match="1 of 2 listed files"):
        read(text(tmp_path / "m.csv", "path,label", "a/pipe.png,a", "b/1.png,b"))
    for attempt in (
        lambda: read(tmp_path / "labels.csv"),
        lambda: read(tmp_path, labels=tmp_path / "labels.csv"),
        lambda: read(tmp_path, labels=tmp_path / "a.json"),
        lambda: read_unlabelled([tmp_path / "a/pipe.png"]),
    ):
        with pytest.raises(InputError, match="ordinary file"):
            attempt()


@posix
def test_a_link_to_itself_is_named(tmp_path):
    (put(tmp_path, "a/1.png", "b/1.png") / "a/loop").symlink_to("loop")
    with pytest.raises(InputError, match=r"link .*a/loop"):
        read(tmp_path)


@posix
def test_links_that_multiply_are_refused(tmp_path):
    for level in range(30):
        for name in "xy":
            (put(tmp_path, f"{level}/1.png") / f"{level}/{name}").symlink_to(tmp_path / str(level + 1))
    with pytest.raises(InputError, match="again and again"):
        read(tmp_path / "0")


@posix
def test_a_deep_tree_is_refused(tmp_path):
    with pytest.raises(InputError, match=f"more than {MAX_DEPTH} deep"):
        read(put(tmp_path, "a/1.png", "b/" * 200 + "1.png"))


@pytest.mark.parametrize("value", [None, "checked"])
def test_a_far_off_cell_costs_nothing(tmp_path, value):
    book = openpyxl.Workbook()
    for row in (["path", "label"], ["1.png", "a"]):
        book.active.append(row)
    book.active["XFD1048576"].fill = PatternFill("solid", "FFFF00")
    book.active["XFD2"] = value
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", ["path"]).lookup("path", "label") == {"1.png": "a"}
