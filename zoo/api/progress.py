"""What an operation is doing, on standard error: bars on a terminal, and plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from zoo.storage.names import printable

SECONDS_BETWEEN_LINES = 15


class ProgressDisplay:
    def __init__(self, quiet: bool = False) -> None:
        width = None if sys.stderr.isatty() else 120
        self.console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, width=width
        )
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
        self._bars = Progress(*columns, console=self.console, transient=True, redirect_stdout=False)
        self._tasks: dict[str, tuple[TaskID, str]] = {}
        self._last_line = time.monotonic()
        self._lock = threading.Lock()

    def say(self, *messages: RenderableType) -> None:
        for message in messages:
            is_text = isinstance(message, str)
            self.console.print(printable(str(message)) if is_text else message, soft_wrap=is_text)

    def bar(self, title: str = "") -> Callable[[str, int, int], None]:
        """The progress of the trial with this title, or else of the command itself."""
        return partial(self._show, title=title)

    def _show(self, label: str, done: int, total: int, title: str = "") -> None:
        text = printable(f"{title}: {label}" if title else label)
        with self._lock:
            if not self.console.is_terminal:
                if time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
                    self._last_line = time.monotonic()
                    self.say(f"{text}: {done:,} of {total:,}")
                return
            self._bars.start()
            if title in self._tasks and self._tasks[title][1] != label:
                self._bars.remove_task(self._tasks.pop(title)[0])
            if title not in self._tasks:
                self._tasks[title] = self._bars.add_task(text, total=total), label
            self._bars.update(self._tasks[title][0], completed=done)

    def clear(self, title: str = "") -> None:
        with self._lock:
            if title in self._tasks:
                self._bars.remove_task(self._tasks.pop(title)[0])

    def close(self) -> None:
        if self.console.is_terminal:
            self._bars.stop()
