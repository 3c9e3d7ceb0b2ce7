"""`zoo new`: a small plugin package that works as it is."""

import keyword
import re
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from string import Template

from zoo.contract.errors import InputError
from zoo.registry.discovery import discover
from zoo.storage.files import write_text

FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "$name"
version = "0.1.0"
dependencies = ["chestzoo"]

[project.entry-points.chestzoo]
$name = "$package"
""",
    "src/$package/__init__.py": '''\
"""Every `zoo` command imports this file, so torch stays out of it."""

import zoo


@zoo.hookimpl
def zoo_methods():
    # It trains as the baseline does, so a gap between the two on a board is the network's doing.
    return [zoo.MethodSpec("$name", network="$package.network:build", like="resnet18")]
''',
    "src/$package/network.py": '''\
from torch import nn


def build(outputs: int) -> nn.Module:
    """From normalised images, (batch, 3, size, size), to logits, (batch, outputs)."""
    layers = []
    for before, after in ((3, 16), (16, 32), (32, 64), (64, 64)):
        layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, outputs))
''',
    "tests/test_contract.py": """\
import zoo


def test_contract():
    assert [outcome for outcome in zoo.check("$name") if not outcome.passed] == []
""",
    "README.md": """\
# $name

A chestzoo plugin. The network is in `src/$package/network.py`.

```
pip install -e .
zoo check $name
zoo bench -m $name
```
""",
}


def new_plugin(name: str, parent: Path) -> Path:
    """Write the package into `parent/name`, and return that folder."""
    package, folder = _package(name), parent / name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or keyword.iskeyword(package):
        raise InputError(
            f"'{name}' cannot name a package. Use ASCII letters and digits joined by - or _, as in my-net."
        )
    if folder.exists():
        raise InputError(f"{folder} exists already. Choose another name, or move it away.")
    if find_spec(package) or next(iter(distributions(name=name)), None):
        raise InputError(
            f"'{name}' is already importable or installed, and would clash. Choose another name."
        )
    if name == "all" or any(entry.spec.name == name for entry in discover().methods):
        raise InputError(f"'{name}' already means something to --method. Choose another name.")
    for file, text in FILES.items():
        path, content = (Template(each).substitute(name=name, package=package) for each in (file, text))
        write_text(folder / path, content)
    return folder


def _package(name: str) -> str:
    return name.lower().replace("-", "_")
