import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import psutil
import pytest

from tests.harness.executors.trials import PLUGIN, process_of, wait_for
from zoo import InputError
from zoo.contract.progress import silent
from zoo.harness.executors import local
from zoo.harness.executors.local import LocalExecutor
from zoo.harness.stored import write_json
from zoo.harness.suite import RowRequest, Suite
from zoo.registry.discovery import Registry

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

COMMAND = """
import sys
from pathlib import Path
from zoo.harness.executors.local import LocalExecutor
from zoo.harness.trial import Trial
from zoo.harness.stored import read_json
executor = LocalExecutor(None, [Path(sys.argv[1])])
try:
    list(executor.run([read_json(Path(sys.argv[2]), Trial)] * 2, ["cpu"], lambda trial: lambda *step: None))
except KeyboardInterrupt:
    executor.close()
    sys.exit(130)
"""


@pytest.fixture
def executor():
    with closing(LocalExecutor(Registry(), [PLUGIN])) as executor:
        yield executor


def run(executor, trials, devices=("cpu",)):
    failures = {
        trial.folder: failure for trial, failure in executor.run(trials, devices, lambda trial: silent)
    }
    return [failures[trial.folder] and failures[trial.folder].reason for trial in trials]


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@posix_only
def test_a_trial_that_dies_fails_alone(executor, trials_that):
    trials = trials_that("killed", "fine", "segfault", "raises", "fine")
    assert run(executor, trials) == [
        "its process ended with SIGKILL, as happens when memory runs out",
        None,
        "its process ended with SIGSEGV",
        "it raised ZeroDivisionError",
        None,
    ]
    assert [trial.done for trial in trials] == [False, True, False, False, True]
    assert "SIGKILL" in trials[0].log.read_text()
    assert "last words" in trials[2].log.read_text()
    assert "plugin.py" in trials[2].log.read_text()


@posix_only
def test_a_forked_child_does_not_hide_a_death(executor, trials_that, zoo_home):
    assert run(executor, trials_that("forks")) == ["its process ended with exit status 3"]
    orphan = int((zoo_home / "orphan").read_text())
    assert not has_ended(orphan)
    psutil.Process(orphan).kill()


def test_a_worker_that_died_idle_costs_no_trial(executor, trials_that):
    first, second = trials_that("fine", "fine")
    run(executor, [first])
    psutil.Process(process_of(first)).kill()
    wait_for(lambda: has_ended(process_of(first)) and executor._workers[0].death())
    assert run(executor, [second]) == [None]


def test_what_a_trial_prints_goes_to_its_log(executor, trials_that, capfd):
    trials = trials_that("chatter", "fine")
    assert run(executor, trials) == [None, None]
    assert trials[0].log.read_bytes().splitlines() == [b"some words", b"\xff raw bytes", b"a warning"]
    assert capfd.readouterr().out == ""


def test_progress_reaches_the_command(executor, trials_that, zoo_home):
    steps = set()

    def note(title, *step):
        steps.add((title, *step))
        if step[0] == "fitting":
            (zoo_home / "command.here").touch()

    list(executor.run(trials_that("meets"), ["cpu"], lambda title: partial(note, title)))
    assert ("meets", "fitting", 1, 2) in steps


def test_a_users_file_shadows_no_module_in_the_worker(trials_that, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    with closing(LocalExecutor(Registry(), [PLUGIN])) as executor:
        assert run(executor, trials_that("fine")) == [None]


@pytest.mark.parametrize(
    ("acts", "failures", "retired"),
    [(["raises once", "fine", "fine"], 0, [0]), (["raises", "fine", "fine"], 1, [])],
)
def test_a_card_that_fails_is_retired_unless_the_trial_fails_on_another_too(
    executor, trials_that, acts, failures, retired
):
    trials = trials_that(*acts)
    assert sum(map(bool, run(executor, trials, ["cuda:0", "cuda:1"]))) == failures
    assert list(executor._retired.values()) == retired
    assert [trial.done for trial in trials] == [not failures, True, True]


def test_a_worker_is_kept_until_it_holds_too_much(executor, trials_that, monkeypatch):
    monkeypatch.setattr(local, "MOST_MEMORY_KEPT", 300_000_000)
    trials = trials_that("fine", "leaks", "fine")
    assert run(executor, trials) == [None] * 3
    before, leaking, after = map(process_of, trials)
    assert before == leaking != after
    assert has_ended(leaking)


def test_each_device_has_one_worker(executor, trials_that):
    trials = trials_that("meets", "meets", "fine", "fine")
    assert run(executor, trials, ["cpu", "cpu"]) == [None] * 4
    workers = set(map(process_of, trials))
    assert len(workers) == 2
    executor.close()
    assert all(map(has_ended, workers))


def test_a_refusal_comes_back_and_the_worker_goes_on(executor):
    with pytest.raises(InputError, match="no method 'quite'"):
        executor.resolve_rows([RowRequest(method="quite")], Suite())
    assert executor.resolve_rows([RowRequest(method="quiet")], Suite())[0].name == "quiet"


def test_a_trial_refuses_a_plugin_that_was_edited_since_it_was_planned(executor, trials_that):
    (trial,) = trials_that("fine")
    assert "edited while it waited" in run(executor, [replace(trial, code="earlier")])[0]


@posix_only
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill -9"])
def test_the_command_takes_its_workers_with_it(trials_that, tmp_path, zoo_home, ending):
    write_json(tmp_path / "trial.json", *trials_that("hangs"))
    command = subprocess.Popen(
        [sys.executable, "-c", COMMAND, PLUGIN, tmp_path / "trial.json"],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for((zoo_home / "hanging").exists)
    if ending == "Ctrl-C":
        os.killpg(command.pid, signal.SIGINT)
    else:
        command.kill()
    assert command.communicate(timeout=30)[1] == b""
    assert command.returncode == (130 if ending == "Ctrl-C" else -signal.SIGKILL)
    wait_for(lambda: all(has_ended(int(pid)) for pid in (zoo_home / "hanging").read_text().split()), 30)
