import os
import signal
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from tests.harness.executors.jobs import PLUGIN, process_of, wait_for
from zoo import InputError
from zoo.contract.progress import silent
from zoo.harness.executors import local
from zoo.harness.executors.local import LocalExecutor
from zoo.harness.rows import resolve_rows
from zoo.harness.services import find_machine
from zoo.harness.stored import write_json
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

COMMAND = """
import sys
from pathlib import Path
from zoo.harness.executors.local import LocalExecutor
from zoo.harness.job import Job
from zoo.harness.stored import read_json
executor = LocalExecutor(None, [Path(sys.argv[1])])
try:
    list(executor.run([read_json(Path(sys.argv[2]), Job)] * 2, ["cpu"], lambda job: lambda *step: None))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.fixture
def executor():
    with closing(LocalExecutor(Registry(), [PLUGIN])) as executor:
        yield executor


def run(executor, jobs, devices=("cpu",)):
    failures = {job.folder: failure for job, failure in executor.run(jobs, devices, lambda job: silent)}
    return [failures[job.folder] and failures[job.folder].reason for job in jobs]


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_spare_work_learns_that_the_answer_has_come(executor):
    told = []

    def meanwhile(has_come):
        wait_for(has_come)
        told.append(True)

    assert executor.ask(find_machine, "cpu", meanwhile).devices == ("cpu",)
    assert told


@posix_only
def test_a_trial_that_dies_fails_alone(executor, jobs_that):
    jobs = jobs_that("killed", "fine", "segfault", "raises", "fine")
    assert run(executor, jobs) == [
        "its process ended with SIGKILL, as happens when memory runs out",
        None,
        "its process ended with SIGSEGV",
        "it raised ZeroDivisionError",
        None,
    ]
    assert [job.done for job in jobs] == [False, True, False, False, True]
    assert "SIGKILL" in jobs[0].log.read_text()
    assert "last words" in jobs[2].log.read_text()
    assert "plugin.py" in jobs[2].log.read_text()


@posix_only
def test_a_forked_child_does_not_hide_a_death(executor, jobs_that, zoo_home):
    assert run(executor, jobs_that("forks")) == ["its process ended with exit status 3"]
    orphan = int((zoo_home / "orphan").read_text())
    assert not has_ended(orphan)
    psutil.Process(orphan).kill()


def test_a_worker_that_died_idle_costs_no_trial(executor, jobs_that):
    first, second = jobs_that("fine", "fine")
    run(executor, [first])
    psutil.Process(process_of(first)).kill()
    wait_for(lambda: has_ended(process_of(first)) and executor._workers[0].death())
    assert run(executor, [second]) == [None]


def test_printing_and_reading_leave_the_protocol_alone(executor, jobs_that, capfd):
    jobs, steps = jobs_that("chatter", "fine"), []
    ended = list(executor.run(jobs, ["cpu"], lambda job: lambda *step: steps.append((job.row, *step))))
    assert ended == [(job, None) for job in jobs]
    assert steps == [("chatter", "fitting", 1, 2), ("fine", "fitting", 1, 2)]
    assert jobs[0].log.read_bytes().splitlines() == [b'["answer", null]', b"\xff raw bytes"]
    assert capfd.readouterr().out == ""


def test_a_worker_is_kept_until_it_holds_too_much(executor, jobs_that, monkeypatch):
    monkeypatch.setattr(local, "MOST_MEMORY_KEPT", 300_000_000)
    jobs = jobs_that("fine", "leaks", "fine")
    assert run(executor, jobs) == [None] * 3
    before, leaking, after = map(process_of, jobs)
    assert before == leaking != after
    assert has_ended(leaking)


def test_each_device_has_one_worker(executor, jobs_that):
    jobs = jobs_that("meets", "meets", "fine", "fine")
    assert run(executor, jobs, ["cpu", "cpu"]) == [None] * 4
    workers = set(map(process_of, jobs))
    assert len(workers) == 2
    executor.close()
    assert all(map(has_ended, workers))


def test_a_refusal_comes_back_and_the_worker_goes_on(executor):
    with pytest.raises(InputError, match="no method 'quite'"):
        executor.ask(resolve_rows, Suite(methods=["quite"]))
    assert "quiet" in [row.name for row in executor.ask(resolve_rows, Suite(methods=["quiet"]))]


@posix_only
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill -9"])
def test_the_command_takes_its_workers_with_it(jobs_that, tmp_path, zoo_home, ending):
    write_json(tmp_path / "job.json", *jobs_that("hangs"))
    command = subprocess.Popen(
        [sys.executable, "-c", COMMAND, PLUGIN, tmp_path / "job.json"],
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
