"""Progress on a terminal and in a log. tests/api/bench/test_notebook.py has the notebook."""

import re
from contextlib import closing
from types import SimpleNamespace

from zoo.api import progress
from zoo.api.progress import ProgressDisplay

LABEL = "training, epoch 3/10 (loss 0.412, val score 0.931)"


def test_trials_take_turns_in_a_log(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    now = 0
    display = ProgressDisplay()
    display.bar()("Getting weights", 0, 1)
    display.bar("ended")(LABEL, 1, 2)
    display.clear("ended")
    for now in range(0, 50, 4):  # Lines are due at 16, 32 and 48 seconds.
        for title in "ab":
            display.bar(title)(LABEL, now, 1000)
    assert capsys.readouterr().err.splitlines() == [
        f"a: {LABEL}: 16 of 1,000",
        f"b: {LABEL}: 28 of 1,000",
        f"a: {LABEL}: 48 of 1,000",
    ]


def test_a_narrow_terminal_keeps_the_figures(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "60"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with closing(ProgressDisplay()) as display:
        display.bar("[b]resnet18, fold 1, seed 0")(LABEL, 1, 2)
    screen = re.sub(r"\x1b\[[\d;?]*\w", "", capsys.readouterr().err)
    assert all(word in screen for word in ("[b]resnet18", "0.412", "0.931", "━"))
    assert max(map(len, screen.splitlines())) <= 60
