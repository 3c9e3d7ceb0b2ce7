"""Processes that take turns."""

import sys
from contextlib import closing

import psutil
import pytest

from benchmark.speed.clocked import Clocked, ProcessFailedError, in_turns
from tests.harness.executors.trials import wait_for

PARENT = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
CHILD = "import os, time; print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(60)"


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX process states")
def test_a_pause_reaches_the_children_and_closing_ends_them(tmp_path):
    file = tmp_path / "pid"
    with closing(Clocked([sys.executable, "-c", PARENT, CHILD], tmp_path, tmp_path)) as process:
        while not (file.exists() and file.read_text()):
            assert not process.advance(0.05)
        child = psutil.Process(int(file.read_text()))
        wait_for(lambda: child.status() == psutil.STATUS_STOPPED)
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_each_process_takes_turns_to_its_own_end(tmp_path):
    programs = "sum(range(10**7)); open('done', 'w')", "raise SystemExit('no luck')"
    good, bad = (Clocked([sys.executable, "-c", each], tmp_path, tmp_path) for each in programs)
    with closing(good), closing(bad):
        in_turns([good, bad], 0.01)
        assert good.seconds() > 0 and (tmp_path / "done").exists()
        with pytest.raises(ProcessFailedError, match="no luck"):
            bad.seconds()
