"""Methods that misbehave, each in one way. They are controls, so that their trials need no torch."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import zoo

KEPT = []


class Quiet(zoo.Method):
    def fit(self, train, val, context):
        context.notes.append(str(os.getpid()))
        context.progress("fitting", np.int64(1), 2)
        ACTS[self.settings["act"]](Path(os.environ["ZOO_HOME"]))

    def predict(self, inputs):
        return zoo.Prediction(np.full((len(inputs), len(self.task.classes)), 1 / len(self.task.classes)))

    def save(self, folder):
        pass

    def load(self, folder):
        pass


def chatter(home):
    print("some words")
    os.write(1, b"\xff raw bytes\n")
    print("a warning", file=sys.stderr)
    assert sys.stdin.read() == ""
    assert (
        subprocess.run([sys.executable, "-c", "import sys; sys.exit(len(sys.stdin.read()))"]).returncode == 0
    )


def fork_and_die(home):
    if (child := os.fork()) == 0:
        time.sleep(60)
        os._exit(0)
    (home / "orphan").write_text(str(child))
    os._exit(3)


def hang(home):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
    (home / "draft").write_text(f"{os.getpid()} {child.pid}")
    (home / "draft").rename(home / "hanging")
    time.sleep(120)


def meet(home):
    """Ends only if another process is here at the same time."""
    (home / f"{os.getpid()}.here").touch()
    for _ in range(600):
        if len(list(home.glob("*.here"))) == 2:
            return
        time.sleep(0.1)
    raise TimeoutError


def raise_once(home):
    if not (home / "raised").exists():
        (home / "raised").touch()
        raise MemoryError


ACTS = {
    "raises once": raise_once,
    "fine": lambda home: None,
    "raises": lambda home: 1 / 0,
    "killed": lambda home: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda home: print("last words") or ctypes.string_at(0),
    "leaks": lambda home: KEPT.append(np.ones(40_000_000)),
    "chatter": chatter,
    "forks": fork_and_die,
    "hangs": hang,
    "meets": meet,
}


@zoo.hookimpl
def zoo_methods():
    return [zoo.MethodSpec("quiet", method=Quiet, control=True, default=False, settings={"act": "fine"})]
