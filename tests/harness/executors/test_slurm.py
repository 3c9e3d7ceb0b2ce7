"""The SLURM logic, against shell scripts that stand in for its commands. The batch script is really run."""

import os
import re
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import zoo
import zoo_controls
from tests.api.bench.builders import TOYS, write_data
from tests.harness.executors.trials import PLUGIN, wait_for
from zoo import InputError
from zoo.contract.progress import silent
from zoo.harness.executors import cluster, slurm
from zoo.harness.executors.slurm import SlurmExecutor
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry
from zoo.report import plots

pytest.importorskip("submitit")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="SLURM is for Linux")

COMMANDS = {
    "sbatch": 'n=$(ls "$here"/*.sh 2>/dev/null | wc -l); cp "$1" "$here/$((n + 1)).sh"\n'
    'echo "Submitted batch job $((n + 1))"',
    "squeue": 'cat "$here/queue"',
    "scontrol": 'echo "$@" >> "$here/asked"',
    "srun": "",
}


class ClosedError(Exception):
    pass


class FakeCluster:
    def __init__(self, folder):
        self.folder, self.events = folder, []
        folder.mkdir()
        (folder / "queue").touch()
        for name, body in COMMANDS.items():
            self.define(name, body)

    def define(self, name, body):
        (self.folder / name).write_text(f'#!/bin/sh\nhere=$(dirname "$0")\n{body}\n')
        (self.folder / name).chmod(0o755)

    def scripts(self):
        return [file.read_text() for file in sorted(self.folder.glob("*.sh"))]

    def show(self, *states):
        """The queue, with the tasks of the latest array in these states."""
        number, name = len(self.scripts()), re.search("--job-name=(.*)", self.scripts()[-1])[1]
        lines = [f"{number}_{index}|{state}|Priority|{name}\n" for index, state in enumerate(states) if state]
        (self.folder / "queue").write_text("".join([*lines, "99|RUNNING|None|another | job\n"]))

    def start(self, index, **variables):
        number = str(len(self.scripts()))
        node = {"PATH": os.environ["PATH"], "SLURM_JOB_ID": number, "SLURM_CPUS_ON_NODE": "1", **variables}
        node |= {"SLURM_ARRAY_JOB_ID": number, "SLURM_ARRAY_TASK_ID": str(index)}
        node |= {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        return subprocess.Popen(["bash", self.folder / f"{number}.sh"], env=node, cwd=self.folder)

    def sleep(self, seconds):
        """Each pause of the command lets one event happen. After the last, the user closes it."""
        if not self.events:
            raise ClosedError
        self.events.pop(0)()

    def run(self, trials, *events, device="cpu", progress=silent, **options):
        self.events = list(events)
        executor = SlurmExecutor(Registry(), Suite(plugins=[PLUGIN], **options))
        ended = {
            trial.folder: failure for trial, failure in executor.run(trials, [device], lambda title: progress)
        }
        return [ended[trial.folder] for trial in trials]


@pytest.fixture
def fake(tmp_path, monkeypatch):
    fake = FakeCluster(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{fake.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "time", SimpleNamespace(sleep=fake.sleep, monotonic=slurm.time.monotonic))
    return fake


def test_trials_run_as_one_array_and_fail_alone(fake, trials_that, tmp_path, zoo_home):
    trials, labels = trials_that("fine", "raises", "segfault"), []

    def work():
        assert [fake.start(index).wait() for index in range(3)] == [0, 0, -signal.SIGSEGV]
        fake.show("COMPLETED", "COMPLETED", "FAILED")

    events = lambda: fake.show("PENDING", "PENDING", "PENDING"), work
    fine, raised, crashed = fake.run(trials, *events, progress=lambda label, *_: labels.append(label))
    assert fine is None and trials[0].done
    assert raised.detail == "ZeroDivisionError: division by zero"
    assert "ended as FAILED" in crashed.reason and "last words" in trials[2].log.read_text()
    assert labels == ["first of 3 waiting in SLURM (Priority)"]
    assert len(fake.scripts()) == 1
    assert list(zoo_home.rglob("*.pkl")) and not list(tmp_path.rglob("*.pkl"))


def test_an_observer_runs_on_the_node(fake, tmp_path, monkeypatch):
    def work():
        for index in range(2):
            assert fake.start(index, TOY_FITS=str(tmp_path / "fits")).wait() == 0

    majority = zoo_controls.zoo_methods()[:1]
    monkeypatch.setattr(zoo_controls, "zoo_methods", zoo.hookimpl(lambda: majority))
    monkeypatch.setattr(plots, "write_plots", lambda results, folder: {})
    fake.events = [work]
    plugins = [TOYS, Path(__file__).parents[3] / "examples/csv_curves.py"]
    zoo.bench(write_data(tmp_path / "data"), "curved", tmp_path / "run", plugins=plugins, on="slurm")
    (curve,) = tmp_path.glob("run/private/curve-*.csv")
    assert curve.read_text().split() == ["warm/up,1,2.0,", "training,1,0.5,0.75", "training,2,0.25,0.875"]


def test_options_reach_sbatch(fake, trials_that):
    given = {"partition": "gpu", "gpus-per-node": 1, "time": "2:00:00", "exclusive": "true", "hold": False}
    with pytest.raises(ClosedError):
        fake.run(
            trials_that("fine", "fine", "fine"), slurm=given, slurm_setup=["module load x"], slurm_limit=2
        )
    lines = fake.scripts()[0].splitlines()
    flags = {line.removeprefix("#SBATCH --") for line in lines if line.startswith("#SBATCH")}
    assert flags >= {
        "partition=gpu",
        "gpus-per-node=1",
        "time=2:00:00",
        "exclusive",
        "array=0-2%2",
        "requeue",
    }
    assert not any(flag.startswith(("hold", "wckey")) for flag in flags)
    assert "module load x" in lines


def test_a_repeated_command_sends_only_what_is_not_queued(fake, trials_that):
    trials = trials_that("fine", "fine", "fine")
    with pytest.raises(ClosedError):
        fake.run(trials, lambda: fake.show("RUNNING", "PENDING", "PENDING"))
    with pytest.raises(ClosedError):
        fake.run(trials)
    assert len(fake.scripts()) == 1

    fake.show("RUNNING", "CANCELLED", "")
    with pytest.raises(ClosedError):
        fake.run(trials)
    assert "--array=0-1%2" in fake.scripts()[1]


def test_a_job_cancelled_just_before_the_command_is_sent_again(fake, trials_that):
    trials = trials_that("fine")
    with pytest.raises(ClosedError):
        fake.run(trials, lambda: fake.show("COMPLETING"))
    with pytest.raises(ClosedError):
        fake.run(trials, lambda: fake.show("CANCELLED"))
    assert len(fake.scripts()) == 2


@pytest.mark.parametrize(
    ("state", "words"),
    [("CANCELLED", "cancelled"), ("", "cancelled"), ("TIMEOUT", "time="), ("FAILED", "reach ZOO_HOME")],
)
def test_a_job_that_ends_without_a_result_does_not_hang_us(fake, trials_that, state, words):
    (failure,) = fake.run(trials_that("fine"), lambda: fake.show("RUNNING"), lambda: fake.show(state))
    assert words in failure.reason


def test_a_preempted_job_is_sent_again(fake, trials_that):
    with pytest.raises(ClosedError):
        fake.run(trials_that("fine"), lambda: fake.show("PREEMPTED"))
    assert len(fake.scripts()) == 2


def test_a_failing_squeue_is_not_taken_for_an_empty_queue(fake, trials_that):
    def recover():
        fake.define("squeue", COMMANDS["squeue"])
        fake.show("RUNNING")

    with pytest.raises(ClosedError):
        fake.run(trials_that("fine"), lambda: fake.define("squeue", "echo timed out >&2; exit 1"), recover)
    fake.define("squeue", "echo timed out >&2; exit 1")
    with pytest.raises(InputError, match="squeue failed: timed out"):
        fake.run(trials_that("fine"))
    assert len(fake.scripts()) == 1


@pytest.mark.parametrize(
    ("restarts", "epoch", "requeued"), [(0, False, True), (5, True, True), (5, False, False)]
)
def test_a_job_out_of_time_requeues_while_it_gets_on(fake, trials_that, zoo_home, restarts, epoch, requeued):
    trials = trials_that("hangs", "fine")
    with pytest.raises(ClosedError):
        fake.run(trials)
    node = fake.start(0, SLURM_RESTART_COUNT=str(restarts))
    wait_for((zoo_home / "hanging").exists)
    os.kill(int((zoo_home / "hanging").read_text().split()[1]), signal.SIGKILL)
    if epoch:
        (trials[0].draft / "checkpoints" / "training.safetensors").touch()
    node.send_signal(signal.SIGUSR2)
    if requeued:
        wait_for(lambda: (fake.folder / "asked").exists() and (fake.folder / "asked").read_text())
        assert (fake.folder / "asked").read_text() == "requeue 1_0\n"
    else:
        with pytest.raises(subprocess.TimeoutExpired):
            node.wait(1)
        assert not (fake.folder / "asked").exists()
    node.terminate()
    assert node.wait(30) == -signal.SIGTERM


def test_the_device_is_chosen_on_the_node(fake, trials_that):
    assert SlurmExecutor(Registry(), Suite()).find_machine("cuda:77").devices == ("cuda:77",)
    trials = trials_that("fine", "fine")
    work = lambda: (fake.start(0).wait(), fake.show("COMPLETED", ""))  # noqa: E731
    assert "no device 'cuda:77'" in fake.run(trials, work, device="cuda:77")[0].detail


def test_refusals_name_the_mend(fake, trials_that, monkeypatch, tmp_path):
    fake.define("sbatch", "echo 'invalid partition specified: gpuu' >&2; exit 1")
    with pytest.raises(InputError, match="invalid partition specified: gpuu"):
        fake.run(trials_that("fine"))
    with pytest.raises(InputError, match="--slurm-limit"):
        SlurmExecutor(Registry(), Suite(slurm={"array": "0-3"}))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="no sbatch here"):
        SlurmExecutor(Registry(), Suite())
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install submitit"):
        SlurmExecutor(Registry(), Suite())


def test_a_value_stays_one_line_of_the_batch_script():
    with pytest.raises(InputError, match="must be one line"):
        cluster.sbatch_options({"comment": "a\ntouch file"})


def test_another_clusters_jobs_are_looked_for_there(fake):
    fake.define(
        "squeue", 'case "$*" in *--clusters=far*) printf "CLUSTER: far\\n7_0|RUNNING|None|zoo\\n";; esac'
    )
    assert not cluster.read_queue()
    assert cluster.read_queue("far")[cluster.ArrayTask("zoo", 0)].alive
