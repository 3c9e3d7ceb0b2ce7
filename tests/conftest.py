import os
from pathlib import Path

import pytest
from hypothesis import settings

# Before any test module imports the hub's client, which reads this once.
os.environ["HF_HUB_OFFLINE"] = "1"
# onnxruntime would otherwise report to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def zoo_home(tmp_path_factory, monkeypatch):
    """Each test gets an empty cache."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ZOO_HOME", str(home))
    return home


@pytest.fixture
def real_data():
    if not os.environ.get("ZOO_TEST_DATA"):
        pytest.skip("set ZOO_TEST_DATA to the folder of real data sets")
    return Path(os.environ["ZOO_TEST_DATA"])
