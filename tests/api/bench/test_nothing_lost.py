"""Failures, interruptions, changes and other people's files."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

import zoo
from tests.api.bench.builders import TOYS, contents, finish, start, statuses, trials, write_data
from tests.api.bench.toys import Ridge

NETWORK = """
import os, time
from pathlib import Path
import zoo

def build(outputs):
    from torch import nn

    class Counting(nn.Sequential):
        def forward(self, images):
            if self.training and len(images) > 1:
                with open("steps", "a") as steps:
                    steps.write(".")
                if Path("steps").stat().st_size == int(os.environ.get("HANG_AT", 0)):
                    Path("hanging").write_text(str(os.getpid()))
                    time.sleep(600)
            return super().forward(images)

    body = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten()
    return Counting(*body, nn.Linear(144, outputs))

@zoo.hookimpl
def zoo_methods():
    return [zoo.MethodSpec("tiny", network=build, settings={"size": 8, "epochs": 6, "batch_size": 64})]
"""


def test_each_kind_of_failure_is_a_row_and_the_rest_go_on(data, bench):
    reasons = {
        "raise": "it raised ValueError",
        "memory": "out of memory",
        "disk": "disk is full",
        "exit": "SystemExit",
        "shape": "wrong shape",
        "nan": "NaN",
    }
    rows = [{"method": "ridge", "name": fault, "set": {"fault": fault}} for fault in reasons]
    results = bench(data, [*rows, "unwritten", "stiff"])
    assert statuses(results) == dict.fromkeys([*reasons, "unwritten"], "failed") | {"stiff": "ok"}
    assert not results.complete and "ModuleNotFoundError" in results["unwritten"].record.reason
    for name, words in reasons.items():
        assert words in results[name].record.reason
        assert "Traceback" in next(Path("run/private/trials", name).glob("*/log.txt")).read_text()


@pytest.mark.parametrize(
    "words",
    ["DefaultCPUAllocator: not enough memory", "Invalid buffer size: 9 GB", "CUBLAS_STATUS_ALLOC_FAILED"],
)
def test_each_systems_words_for_a_lack_of_memory_are_known(data, bench, words):
    class Greedy(Ridge):
        def fit(self, train, val, context):
            raise RuntimeError(words)

    assert "ran out of memory" in bench(data, zoo.MethodSpec("greedy", method=Greedy))["greedy"].record.reason


def test_a_failed_count_of_macs_keeps_the_parameters_and_is_said(data, bench):
    class Uncounted(Ridge):
        def cost(self):
            return zoo.Cost(65, None, macs_failure="RuntimeError: no")

    row = bench(data, zoo.MethodSpec("uncounted", method=Uncounted))["uncounted"]
    assert (row.params, row.macs) == (65, None) and "MACs could not be counted" in row.notes[0]


def test_a_network_that_diverges_is_a_failed_row(data, bench):
    Path("net.py").write_text(NETWORK)
    results = bench(data, "tiny", plugins="net.py", set={"lr": 1e38, "optimiser": "sgd"})
    assert results["tiny"].status == "failed" and "NaN" in results["tiny"].record.reason


def test_weights_that_cannot_be_had_stop_only_their_method(data, command, fits):
    status, out, _ = command(
        "bench", data, "-m", "ridge", "-m", "stiff", "--set", "stiff.weights=nobody/nothing"
    )
    assert status == 1 and "weights=none" in out
    assert [fit["penalty"] for fit in fits()] == [1]


@pytest.mark.parametrize(("fault", "status"), [("disk", 1), ("interrupt", 130)])
def test_the_same_command_does_only_what_is_missing(data, command, fits, monkeypatch, fault, status):
    words = "bench", data, "--out", "run", "-m", "ridge"
    command(*words)
    monkeypatch.setenv("TOY_FAULT", fault)
    assert command(*words, "-m", "stiff")[0] == status
    monkeypatch.delenv("TOY_FAULT")
    assert command(*words, "-m", "stiff")[0] == 0
    assert [fit["penalty"] for fit in fits()] == [1, 100, 100]
    assert not list(Path("run").rglob("*.partial"))


def test_changed_settings_train_again_and_delete_nothing(data, bench, fits):
    published = []
    for penalty in (1, 2, 1):
        bench(data, "ridge", set={"penalty": penalty})
        published.append(json.loads(Path("run/models/ridge/model.json").read_text())["settings"]["penalty"])
    assert published == [1, 2, 1]
    assert [fit["penalty"] for fit in fits()] == [1, 2] and len(trials("run", "ridge")) == 2


def test_changed_data_gets_another_folder_and_is_refused_in_the_old(data, bench, fits):
    first = bench(data, "ridge", out=None).folder
    before = contents(first)
    with pytest.raises(zoo.InputError, match="other data or another split"):
        bench(data, "ridge", out=first, split_seed=1)
    write_data("other", seed=1)
    next(Path("other").glob("*0000.png")).replace(next(Path("data").glob("*0000.png")))
    with pytest.raises(zoo.InputError, match="other data or another split"):
        bench(data, "ridge", out=first)
    assert bench(data, "ridge", out=None).folder != first
    assert len(fits()) == 2 and contents(first) == before


def test_out_never_overwrites_others_files_or_enters_the_data(data, bench, monkeypatch):
    Path("mine").mkdir()
    Path("mine/results.csv").write_text("mine")
    for out, words in [
        ("mine", "did not write"),
        ("data/run", "never written"),
        ("mine/results.csv", "a file"),
    ]:
        with pytest.raises(zoo.InputError, match=words):
            bench("data", "ridge", out=out)
    assert list(contents("mine").values()) == [b"mine"]
    before = contents("data")
    with monkeypatch.context() as inside:
        inside.chdir("data")
        assert bench(".", "ridge", out=None).complete
    assert contents("data") == before and Path("runs").is_dir()


def test_editing_a_plugin_reruns_its_trials_and_no_others(data, bench, fits):
    Path("mine.py").write_text(
        "import zoo\nfrom mine_parts import Ridge\n"
        "@zoo.hookimpl\n"
        "def zoo_methods(): return [zoo.MethodSpec('mine', method=Ridge, settings={'size': 10})]\n"
    )
    Path("mine_parts.py").write_text(TOYS.read_text())
    trained = []
    for edited in (None, "unrelated.py", "mine.py", "mine_parts.py"):
        if edited:
            with Path(edited).open("a") as file:
                file.write("EDITED = True\n")
        bench(data, ["ridge", "mine"], plugins=[TOYS, "mine.py"])
        trained.append([fit["size"] for fit in fits()])
    assert trained == [[8, 10], [], [10], [10]]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", pytest.param("SIGINT", marks=pytest.mark.slow)])
def test_a_killed_run_carries_on_from_its_last_epoch_to_the_same_predictions(data, monkeypatch, how):
    Path("net.py").write_text(NETWORK)
    words = "bench", data, "--plugin", "net.py", "-m", "tiny", "--device", "cpu", "--out"
    finish(start(*words, "whole"))
    assert Path("steps").read_text() == "." * 6
    Path("steps").unlink()

    monkeypatch.setenv("HANG_AT", "4")
    process = start(*words, "broken")
    while not Path("hanging").exists():
        assert process.poll() is None
        time.sleep(0.05)
    os.kill(process.pid, getattr(signal, how))
    process.communicate(timeout=60)  # The worker shares these pipes, so it has ended too.
    assert process.returncode != 0 and not trials("broken", "tiny")

    finish(start(*words, "broken"))
    assert Path("steps").read_text() == "." * 7
    whole, broken = ((trials(run, "tiny")[0] / "predictions.csv").read_text() for run in ("whole", "broken"))
    assert whole == broken


@pytest.mark.slow
def test_two_commands_on_one_folder_and_cache_share_the_work(data, fits):
    words = "bench", data, "--plugin", TOYS, "--device", "cpu", "--out", "run", "-m", "ridge", "-m"
    for process in [start(*words, other) for other in ("stiff", "pooled")]:
        finish(process)
    rows = json.loads(Path("run/results.json").read_text())["rows"]
    assert {row["name"] for row in rows if not row["control"]} == {"ridge", "stiff", "pooled"}
    assert all(row["status"] == "ok" for row in rows) and len(fits()) == 3
