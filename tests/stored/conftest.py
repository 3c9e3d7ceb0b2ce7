import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Work among what commit 162c582 wrote: `run`, `runs`, `models`, and the phantoms behind them."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
