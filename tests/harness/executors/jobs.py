"""Jobs of the test plugin, on a few phantoms."""

import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import zoo
from zoo.data.phantoms import write_phantoms
from zoo.harness.executors.inline import Executor
from zoo.harness.job import RECORD_FILE, Record
from zoo.harness.stored import read_json

PLUGIN = Path(__file__).with_name("plugin.py")


class _CaughtError(Exception):
    pass


def staged_job(folder):
    """A job whose data `zoo.bench` has put in place."""

    def catch(self, jobs, *_):
        raise _CaughtError(next(job for job in jobs if job.method == "quiet"))

    data = write_phantoms(folder / "data", patients=20, size=32)
    with patch.dict("os.environ", ZOO_HOME=str(folder / "home")), patch.object(Executor, "run", catch):
        try:
            zoo.bench(data, "quiet", folder / "run", plugins=[PLUGIN], on="inline", device="cpu", quiet=True)
        except _CaughtError as caught:
            return caught.args[0]


def acting(job, folder, *acts):
    return [
        replace(job, row=act, folder=folder / f"{number}-{act}", settings={**job.settings, "act": act})
        for number, act in enumerate(acts)
    ]


def process_of(job):
    return int(read_json(job.folder / RECORD_FILE, Record).notes[0])


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value
