import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import zoo
import zoo_tensorboard
from tests.api.bench.builders import MARKER, TOYS, statuses, trials
from zoo.registry.discovery import Registry

OBSERVING = Path(__file__).with_name("observing.py")


@pytest.fixture
def heard(tmp_path, monkeypatch):
    monkeypatch.setenv("HEARD", str(file := tmp_path / "heard"))
    file.touch()
    return lambda: [json.loads(line) for line in file.read_text().splitlines()]


@pytest.mark.parametrize("on", ["inline", "local"])
def test_an_observer_hears_each_trial_where_it_runs(bench, data, heard, on):
    weights = Path(f"{MARKER}.pt").absolute()
    weights.write_text("")
    bench(data, "curved", plugins=[TOYS, OBSERVING], on=on, seeds=2, set={"weights": str(weights)})

    assert [(each["title"], each.get("finished") or each["epoch"]["val_score"]) for each in heard()] == [
        (f"curved, seed {seed}", said) for seed in (0, 1) for said in (None, 0.75, 0.875, True)
    ]
    assert {each["id"] for each in heard()} == {folder.name for folder in trials("run", "curved")}
    assert {each["process"] == os.getpid() for each in heard()} == {on == "inline"}
    assert heard()[0]["private"] == str(Path("run/private").absolute())
    assert MARKER not in str(heard())
    assert (trials("run", "curved")[0] / "log.txt").read_text().splitlines() == [
        "warm/up, epoch 1: loss 2.000",
        "training, epoch 1: loss 0.500, val score 0.750",
        "training, epoch 2: loss 0.250, val score 0.875",
    ]


def test_adding_an_observer_trains_nothing_again(bench, data, heard, fits):
    bench(data, "curved")
    before = trials("run", "curved")
    assert len(fits()) == 1
    bench(data, "curved", plugins=[TOYS, OBSERVING])
    assert (trials("run", "curved"), fits(), heard()) == (before, [], [])


@pytest.mark.parametrize("step", ["start", "epoch", "close"])
def test_a_failing_observer_fails_nothing_else(bench, data, heard, monkeypatch, caplog, step):
    monkeypatch.setenv("OBSERVER_FAULT", step)
    assert statuses(bench(data, "curved", plugins=[TOYS, OBSERVING])) == {"curved": "ok"}
    assert len(heard()) == 4
    log = trials("run", "curved")[0] / "log.txt"
    assert log.read_text().count("Traceback") == 1
    (warning,) = caplog.messages
    assert "Faulty was dropped" in warning and "no tracker" in warning and str(log) in warning


def test_an_observer_hears_that_a_trial_failed_but_not_why(bench, data, heard):
    bench(data, "curved", plugins=[TOYS, OBSERVING], set={"fault": "raise"})
    assert heard()[-1]["finished"] is False
    assert MARKER not in str(heard())


def test_an_observers_time_is_not_training_time(bench, data, heard, monkeypatch):
    monkeypatch.setenv("OBSERVER_FAULT", "slow close")
    bench(data, "curved", plugins=[TOYS, OBSERVING])
    assert 0 < json.loads((trials("run", "curved")[0] / "record.json").read_text())["seconds"] < 0.5


def test_a_hook_that_returns_no_observer_classes_is_refused(bench, data):
    Path("wrong.py").write_text("import zoo\n@zoo.hookimpl\ndef zoo_observers():\n    return [print]\n")
    with pytest.raises(zoo.InputError, match=r"subclasses of zoo\.Observer"):
        bench(data, "curved", plugins=[TOYS, "wrong.py"])


def curves(folder):
    """By TensorBoard's own reader."""
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_multiplexer")
    runs = reader.EventMultiplexer().AddRunsFromDirectory(str(folder)).Reload()
    return {
        run: {tag: [(each.step, each.value) for each in runs.Scalars(run, tag)] for tag in tags["scalars"]}
        for run, tags in runs.Runs().items()
    }


def test_tensorboard_reads_the_curves(bench, data):
    bench(data, [{"method": "curved", "name": "../mine"}])
    (trial,) = Path("run/private/trials").glob("*mine*/*/record.json")
    folder = Path(f"_mine {trial.parent.name[:6]}")
    assert curves("run/private/tensorboard") == {
        str(folder / "warm_up"): {"loss/train": [(1, 2)], "seconds": [(1, 4)]},
        str(folder / "training"): {
            "loss/train": [(1, 0.5), (2, 0.25)],
            "loss/val": [(1, 1), (2, 0.5)],
            "score/val": [(1, 0.75), (2, 0.875)],
            "seconds": [(1, 3), (2, 3)],
        },
    }


def test_removing_a_row_removes_its_curves_and_not_its_twins(bench, data):
    pytest.importorskip("tensorboard")
    bench(data, [{"method": "curved", "name": name} for name in ("net", "net, again")], seeds=2)
    zoo.remove("run", "net")
    left = {folder.name.rpartition(" ")[0] for folder in Path("run/private/tensorboard").iterdir()}
    assert left == {"net, again, seed 0", "net, again, seed 1"}


def test_tensorboard_shows_one_curve_for_a_trial_that_is_repeated_in_part(tmp_path):
    pytest.importorskip("tensorboard")
    trial = zoo.ObservedTrial("abcdef01", "net", "net", "net", 1, 0, {}, tmp_path)
    for numbers, loss in (((1, 2, 3), 1.0), ((2, 3), 0.5)):
        observer = zoo_tensorboard.TensorBoard(trial)
        for number in numbers:
            observer.epoch(zoo.Epoch("training", number, loss, None, None, 1))
        (run,) = curves(tmp_path).values()  # Before it closes, as when its job is killed.
        observer.close(False)
    assert run["loss/train"] == [(1, 1), (2, 0.5), (3, 0.5)]


def test_without_tensorboard_the_plugin_offers_nothing_and_is_no_problem(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    (registry := Registry()).add_plugin("tensorboard", zoo_tensorboard)
    assert registry.observers == []


def test_finding_the_plugin_does_not_import_tensorboard():
    pytest.importorskip("tensorboard")
    code = """
import sys
from zoo.registry.discovery import discover
print(*(kind.__name__ for kind in discover().observers), "tensorboard" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "TensorBoard",
        "False",
    ]
