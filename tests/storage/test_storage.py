import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.storage import files, names
from zoo.storage.csv_text import guard, unguard
from zoo.storage.files import build_once, replacing
from zoo.storage.names import slug


@given(st.text() | st.sampled_from(["..", "../a", "CON", "nul.txt", "a.", ".a"]))
def test_a_slug_is_one_plain_name(text):
    assert re.fullmatch(r"[a-z0-9_]([a-z0-9_.-]{0,70}[a-z0-9_])?", slug(text))
    assert slug(text).split(".")[0] not in ("con", "nul")
    assert text.upper() == text or slug(text) != slug(text.upper())


@given(st.text("=+-@'a\t"))
def test_a_guarded_cell_is_no_formula_and_comes_back(cell):
    assert not guard(cell).startswith(("=", "+", "-", "@", "\t")) and unguard(guard(cell)) == cell


def test_a_failed_write_leaves_what_was_there(tmp_path):
    (file := tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(file) as draft:
        draft.write_text("half")
        raise OSError("full")
    with pytest.raises(ZeroDivisionError):
        build_once(tmp_path / "folder", lambda draft: (draft / "half").write_text("x") / 0)
    assert file.read_text() == "old"
    assert {each.name for each in tmp_path.iterdir() if each.suffix != ".lock"} == {"file"}


def test_a_rename_is_tried_again_while_a_virus_scanner_holds_the_folder(tmp_path, monkeypatch):
    rename, refusals = Path.replace, [PermissionError, PermissionError]

    def held(source, target):
        if refusals:
            raise refusals.pop()
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", held)
    folder = files.build_once(tmp_path / "made", lambda draft: (draft / "file").touch())
    assert (folder / "file").is_file() and not refusals


@pytest.mark.parametrize(
    ("system", "line"), [("nt", r'zoo "my data" runs\a'), ("posix", r"zoo 'my data' 'runs\a'")]
)
def test_a_command_is_quoted_for_this_systems_shell(monkeypatch, system, line):
    monkeypatch.setattr(names, "os", SimpleNamespace(name=system))
    assert names.command_line(["zoo", "my data", "runs\\a"]) == line
