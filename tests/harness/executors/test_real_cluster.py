"""Whole commands on a real cluster. Its nodes must see pytest's `--basetemp`."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.harness.executors.trials import wait_for
from zoo.data.phantoms import write_phantoms

pytestmark = [pytest.mark.slurm, pytest.mark.slow]

# While the gate file exists, the third epoch waits, so that the test knows where it interrupts.
PLUGIN = """
import os, time
from pathlib import Path
from torch import nn
import zoo

class Tiny(zoo.NetworkMethod):
    def build(self, weights):
        return nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(0.2), nn.AdaptiveAvgPool2d(1),
            nn.Flatten(), nn.Linear(8, len(self.task.classes)),
        )

    def fit(self, train, val, context):
        self.checkpoints = context.checkpoints
        super().fit(train, val, context)

    def batches(self, train, rng):
        epochs, gate = self.checkpoints.with_name("epochs"), Path(__file__).with_name("gate")
        with epochs.open("a") as file:
            print(*(os.getenv(f"SLURM_ARRAY_{name}_ID") for name in ("JOB", "TASK")), sep="_", file=file)
        while len(epochs.read_text().split()) == 3 and gate.exists():
            time.sleep(0.1)
        return super().batches(train, rng)

@zoo.hookimpl
def zoo_methods():
    return [zoo.MethodSpec("tiny", method=Tiny, settings={"size": 32, "epochs": 5})]
"""


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def bench(tmp_path):
    if not shutil.which("sbatch"):
        pytest.skip("there is no sbatch here")
    if subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("no SLURM controller answers")
    (tmp_path / "tiny.py").write_text(PLUGIN)
    data, started = write_phantoms(tmp_path / "data", patients=30, size=32), []

    def start(out, *options):
        command = [sys.executable, "-c", "from zoo.cli import main; main()", "bench", data, "--out", out]
        command += ["--plugin", "tiny.py", "-m", "tiny", "--device", "cpu", *options]
        with (tmp_path / f"command{len(started)}.txt").open("w") as log:
            environment = {**os.environ, "OMP_NUM_THREADS": "1"}
            started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log))
        return started[-1]

    yield start
    for command in started:
        command.kill()


def epochs(run):
    """For each trial, the job that began each epoch."""
    return [file.read_text().split() for file in run.glob("private/trials/tiny/*/epochs")]


def predictions(run):
    files = run.glob("private/trials/*/*/predictions.csv")
    return {file.relative_to(run): file.read_bytes() for file in files}


def start_now(job):
    """A requeued job would be held back for two minutes."""
    wait_for(lambda: slurm("squeue", "--noheader", "--format=%T", "--job", job).strip() == "PENDING", 200)
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now+10")


def test_a_cluster_predicts_what_this_machine_does(bench, tmp_path):
    assert bench("local", "--seeds", "2").wait() == 0
    (tmp_path / "gate").touch()
    run, options = tmp_path / "cluster", ("--seeds", "2", "--on", "slurm", "--slurm", "mem=2G")

    first = bench(run.name, *options)
    wait_for(lambda: list(map(len, epochs(run))) == [3, 3], 600)
    first.kill()
    second = bench(run.name, *options)
    wait_for(lambda: "tiny, seed" in (tmp_path / "command2.txt").read_text(), 200)
    requeued, cancelled = (jobs[0] for jobs in epochs(run))
    slurm("scontrol", "requeue", requeued)
    slurm("scancel", cancelled)
    start_now(requeued)
    assert second.wait(600) == 1
    assert "Sent" not in (tmp_path / "command2.txt").read_text()
    assert "cancelled" in (run / "leaderboard.md").read_text()

    assert bench(run.name, *options).wait(600) == 0
    assert "Sent 1 trial" in (tmp_path / "command3.txt").read_text()
    assert list(map(len, epochs(run))) == [6, 6]  # Only the interrupted epoch was begun twice.
    assert predictions(run) == predictions(tmp_path / "local") != {}


def test_a_job_out_of_time_carries_on(bench, tmp_path):
    (tmp_path / "gate").touch()
    run = tmp_path / "cluster"
    command = bench(run.name, "--on", "slurm", "--slurm", "time=2", "--slurm", "mem=2G")
    wait_for(lambda: list(map(len, epochs(run))) == [3], 600)
    start_now(epochs(run)[0][0])
    assert command.wait(600) == 0
    assert list(map(len, epochs(run))) == [6]
