"""A plugin of observers alone. One writes what it hears to the file HEARD; OBSERVER_FAULT breaks another."""

import json
import os
import time
from dataclasses import asdict
from pathlib import Path

import zoo


class Faulty(zoo.Observer):
    def __init__(self, trial):
        self._act("start")

    def epoch(self, epoch):
        self._act("epoch")

    def close(self, finished):
        self._act("close")

    def _act(self, step):
        if os.environ.get("OBSERVER_FAULT") == step:
            raise SystemExit("no tracker") if step == "close" else ConnectionError("no tracker")
        if os.environ.get("OBSERVER_FAULT") == f"slow {step}":
            time.sleep(0.5)


class Listener(zoo.Observer):
    def epoch(self, epoch):
        self._write(epoch=asdict(epoch))

    def close(self, finished):
        self._write(finished=finished)

    def _write(self, **heard):
        with Path(os.environ["HEARD"]).open("a") as file:
            print(json.dumps({**heard, **asdict(self.trial), "process": os.getpid()}, default=str), file=file)


@zoo.hookimpl
def zoo_observers():
    return [Faulty, Listener]
