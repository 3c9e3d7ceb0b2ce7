"""Small runs, made quickly."""

from pathlib import Path

import numpy as np
import pytest

import zoo
from zoo.data.phantoms import write_phantom_scans, write_phantoms
from zoo.registry.discovery import discover
from zoo.storage.csv_text import read_csv
from zoo.storage.names import slug

PLUGIN = Path(__file__).with_name("small_methods.py")
BUILT_IN = {
    entry.spec.name: entry.spec
    for entry in discover().methods
    if entry.plugin.startswith("chestzoo ") and not entry.spec.name.endswith(":")
}


def smallest(name):
    """Below 64 px, these two pool their feature maps away."""
    return {"size": 64 if name in ("alexnet", "squeezenet1_1") else 32}


def cases(names, quick):
    return [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in names]


def train(folder, methods, *, scans=False, multilabel=False, data=None, **options):
    """The folder of a run on phantoms, which lie in `folder/data`."""
    if scans:
        data = write_phantom_scans(folder / "data", patients=16, size=32)
    data = data or write_phantoms(folder / "data", patients=20, size=48, multilabel=multilabel)
    options |= {"unit": "scan"} if scans else {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_HOME", str(folder / "home"))
        results = zoo.bench(
            data, methods, folder / "run", plugins=[PLUGIN], on="inline", device="cpu", quiet=True, **options
        )
    assert results.complete
    return folder / "run"


def stored(run, name):
    """A trained row's predictions.csv, for its only trial."""
    (file,) = (run / "private/trials" / slug(name)).glob("*/predictions.csv")
    return read_csv(file)


def scores_of(rows):
    return np.array([[float(cell or "nan") for key, cell in row.items() if key[:2] == "p:"] for row in rows])
