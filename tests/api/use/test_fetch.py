import json
import shutil

import pytest
import timm
from safetensors.torch import save_file
from typer.testing import CliRunner

import zoo
from tests.api.use.trained import PLUGIN
from zoo.api.fetch import fetch_all
from zoo.cli import app
from zoo.data.phantoms import write_phantoms
from zoo.training import weights

METHOD = "timm:test_resnet"


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    def unreachable(*given, **options):
        raise ConnectionError

    monkeypatch.setattr(weights, "hf_hub_download", unreachable)
    monkeypatch.setattr(weights, "try_to_load_from_cache", lambda *given: None)


def test_fetched_weights_serve_a_run_on_a_machine_with_no_network(tmp_path, zoo_home, monkeypatch):
    def download(hub_id, name, local_dir):
        save_file(timm.create_model("test_resnet").state_dict(), local_dir / name)

    with monkeypatch.context() as online:
        online.setattr(weights, "hf_hub_download", download)
        ((name, fetched),) = fetch_all([METHOD])
    assert name == METHOD and fetched.file.is_relative_to(zoo_home / "weights")

    shutil.move(zoo_home / "weights", tmp_path / "hospital/weights")
    monkeypatch.setenv("ZOO_HOME", str(tmp_path / "hospital"))
    data = write_phantoms(tmp_path / "data", patients=15, size=48)
    results = zoo.bench(data, [METHOD], tmp_path / "run", on="inline", quiet=True, set={"size": 32})
    assert results.complete and results[METHOD].record.weights.startswith("timm/test_resnet")


def test_one_failure_stops_no_other_method():
    done = CliRunner().invoke(app, ["fetch", "-m", METHOD, "-m", "cs230-c"])
    assert done.exit_code == 1
    assert "could not be downloaded" in done.stdout and "cs230-c: nothing to fetch" in done.stdout


def test_info_counts_by_hand_and_downloads_nothing(zoo_home):
    command = ["info", "tiny", "--classes", "5", "--plugin", str(PLUGIN)]
    about = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert about["params"] == (3 * 9 + 1) * 8 + 2 * 8 + (8 + 1) * 5
    # A 3 x 3 convolution to 8 planes of 7 x 7, and the head.
    assert about["macs"] == 3 * 9 * 8 * 7 * 7 + 8 * 5
    assert "285 params" in CliRunner().invoke(app, command).stdout
    assert "timm/resnet18" in CliRunner().invoke(app, ["info", "resnet18"]).stdout
    assert not any(zoo_home.iterdir())
