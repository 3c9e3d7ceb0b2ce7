"""Trials of the test plugin, on a few phantoms."""

import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import zoo
from zoo.data.phantoms import write_phantoms
from zoo.harness.executors.inline import Executor
from zoo.harness.records import TrialResult
from zoo.harness.stored import read_json
from zoo.harness.trial import RECORD_FILE

PLUGIN = Path(__file__).with_name("plugin.py")


class _CaughtError(Exception):
    pass


def staged_trial(folder):
    """A trial whose data `zoo.bench` has put in place."""

    def catch(self, trials, *_):
        raise _CaughtError(next(trial for trial in trials if trial.method == "quiet"))

    data = write_phantoms(folder / "data", patients=20, size=32)
    with patch.dict("os.environ", ZOO_HOME=str(folder / "home")), patch.object(Executor, "run", catch):
        try:
            zoo.bench(data, "quiet", folder / "run", plugins=[PLUGIN], on="inline", device="cpu", quiet=True)
        except _CaughtError as caught:
            return caught.args[0]


def acting(trial, folder, *acts):
    return [
        replace(
            trial,
            row=act,
            title=act,
            folder=folder / f"{number}-{act}",
            settings={**trial.settings, "act": act},
        )
        for number, act in enumerate(acts)
    ]


def process_of(trial):
    return int(read_json(trial.folder / RECORD_FILE, TrialResult).notes[0])


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value
