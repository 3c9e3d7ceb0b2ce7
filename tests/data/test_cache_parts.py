import pytest

import zoo
from tests.data.pixels.files import noise, picture
from zoo.data.cache import prepare
from zoo.data.cache_parts import clear, part_sizes
from zoo.storage.files import build_once
from zoo.storage.names import digest, slug


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.stat().st_size
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def filled(zoo_home, tmp_path):
    prepare([zoo.Sample("a", (picture(tmp_path / "a.png", noise(0)),))], [16])
    folders = {
        f"stages/{digest(1)}": 100,
        f"frozen/{digest(2)}": 20,
        f"weights/{slug('timm/resnet18.a1')}": 7,
    }
    for name, size in folders.items():
        build_once(zoo_home / name, lambda draft, size=size: (draft / "file").write_bytes(bytes(size)))
    return zoo_home


def test_each_part_is_measured_and_cleared_alone(filled):
    pixels = sum(files_in(filled / "pixels").values())
    assert part_sizes() == {"pixels": pixels, "stages": 120, "weights": 7}
    assert clear("stages") == 120
    assert part_sizes() == {"pixels": pixels, "stages": 0, "weights": 7}
    assert clear("all") == pixels + 7
    assert not any(filled.iterdir())


def test_nothing_that_we_did_not_write_is_touched(filled):
    theirs = ["notes.txt", "pixels/1/images/a.png", "stages/one/a", "weights/best.pt", "weights/run-202401/a"]
    for name in theirs:
        (filled / name).parent.mkdir(parents=True, exist_ok=True)
        (filled / name).write_text("mine")
    clear("all")
    assert files_in(filled) == dict.fromkeys(theirs, 4)


def test_an_unknown_part_is_refused():
    with pytest.raises(zoo.InputError, match="Did you mean 'pixels'"):
        clear("pixel")
