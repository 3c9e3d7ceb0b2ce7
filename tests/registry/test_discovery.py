from pathlib import Path

import pytest

from zoo import InputError
from zoo.registry.discovery import discover

OFFERS = "import zoo\n@zoo.hookimpl\ndef zoo_methods(): return [zoo.MethodSpec({!r}, network='a:b')]\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def package(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        about = tmp_path / f"{name}-1.dist-info"
        about.mkdir()
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (about / "entry_points.txt").write_text(f"[chestzoo]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return package


@pytest.mark.parametrize(
    ("name", "source", "error"),
    [
        ("lacks_a_module", "import not_installed", "not_installed"),
        ("exits", "raise SystemExit(1)", "SystemExit"),
        ("forgot_the_marker", "def zoo_methods(): return []", "@zoo.hookimpl"),
        ("misspelt", "import zoo\n@zoo.hookimpl\ndef zoo_method(): return []", "zoo_method"),
        ("gives_names", "import zoo\n@zoo.hookimpl\ndef zoo_methods(): return ['a']", "MethodSpec"),
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_work(install, name, source, error):
    install(name, source)
    registry = discover()
    (problem,) = [each for each in registry.problems if name in each]
    assert error in problem and registry.find("resnet18").family == "resnet"
    with pytest.raises(InputError, match=name):
        registry.find("its-method")


def test_a_name_taken_twice_is_refused_with_both_packages(install):
    install("one_package", OFFERS.format("twin"))
    install("another_package", OFFERS.format("twin"))
    registry = discover()
    with pytest.raises(InputError, match=r"another_package.* and one_package"):
        registry.find("twin")
    assert len(registry.clashes()) == 1 and registry.find("resnet18")


def test_a_loose_file_shadows_no_module_and_must_load(tmp_path):
    (file := tmp_path / "random.py").write_text(OFFERS.format("loose"))
    assert discover([file, file]).find("loose").plugin == "random.py"
    assert Path(__import__("random").__file__) != file
    file.write_text("def (")
    with pytest.raises(InputError, match=r"random\.py did not load: SyntaxError"):
        discover([file])


def test_a_name_with_a_colon_takes_an_argument():
    registry = discover()
    assert registry.find("timm:resnet34").spec.settings["backbone"] == "resnet34"
    with pytest.raises(InputError, match="after the colon"):
        registry.find("timm:")
