import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import zoo
from zoo.authoring.new import new_plugin

ROOT = Path(__file__).parents[3]

AS_A_NEW_USER = """
import pytest, zoo
from zoo.data.phantoms import write_phantoms

assert pytest.main(["-q", "my-net/tests"]) == 0
zoo.bench(write_phantoms("data", patients=15, size=48), ["my-net"], "run", on="inline", set={"epochs": 1})
"""


def test_a_new_package_installs_passes_its_test_and_reaches_the_board(tmp_path):
    folder, site = new_plugin("my-net", tmp_path), tmp_path / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, folder], check=True)
    environment = {**os.environ, "PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", AS_A_NEW_USER], cwd=tmp_path, env=environment, check=True)
    assert "my-net" in (tmp_path / "run/leaderboard.md").read_text("utf-8")
    assert (tmp_path / "run/models/my-net/README.md").is_file()

    toml = (folder / "pyproject.toml").read_text("utf-8")
    assert len((folder / "src/my_net/__init__.py").read_text("utf-8").splitlines()) <= 9
    assert len(toml[toml.index("[project.entry-points") :].splitlines()) == 2


@pytest.mark.parametrize(
    "name",
    ["json", "Torch", "scikit-learn", "resnet18", "all", "class", "../up", "a b", "3d", "", "é", "taken"],
)
def test_a_name_that_would_clash_or_break_is_refused(tmp_path, name):
    (tmp_path / "taken").mkdir()
    with pytest.raises(zoo.InputError):
        new_plugin(name, tmp_path)
    assert list(tmp_path.rglob("*")) == [tmp_path / "taken"]


def test_the_guide_quotes_the_example_and_lists_every_setting():
    guide = (ROOT / "docs/plugins.md").read_text("utf-8")
    example = "".join(file.read_text("utf-8") for file in (ROOT / "examples").rglob("*.py"))
    quoted = re.findall(r"```python\n((?:class |def read).*?)```", guide, re.DOTALL)
    assert len(quoted) == 5 and all(block in example for block in quoted)
    assert [key for key in zoo.NetworkMethod.defaults if f"`{key}`" not in guide] == []
