"""What an operation is doing: bars on a terminal, plain lines in a log, and one output in a notebook."""

import html
import sys
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Column

from zoo.storage.names import printable

SECONDS_BETWEEN_LINES = 15
SECONDS_BETWEEN_UPDATES = 0.5


class _Step(NamedTuple):
    text: str
    done: int
    total: int

    def __str__(self) -> str:
        return f"{self.text}: {self.done:,} of {self.total:,}"


class ProgressDisplay:
    """On standard error, except in a notebook, which would paint that as a warning."""

    def __init__(self, quiet: bool = False) -> None:
        notebook = Console().is_jupyter
        self.console = Console(
            stderr=not notebook,
            quiet=quiet,
            markup=False,
            highlight=False,
            emoji=False,
            width=None if sys.stderr.isatty() else 120,
            force_jupyter=False,  # Or each message would be an output of its own.
            force_terminal=False if notebook else None,
        )
        view = _Cell if notebook and not quiet else _Bars if self.console.is_terminal else _Lines
        self._view: _Lines | _Bars | _Cell = view(self.console)
        self._lock = threading.Lock()

    def say(self, *messages: RenderableType) -> None:
        for message in messages:
            is_text = isinstance(message, str)
            self.console.print(printable(str(message)) if is_text else message, soft_wrap=is_text)

    def bar(self, title: str = "") -> Callable[[str, int, int], None]:
        """The progress of the trial with this title, or else of the command itself."""
        return partial(self._show, title=title)

    def _show(self, label: str, done: int, total: int, title: str = "") -> None:
        with self._lock:
            self._view.show(title, _Step(printable(f"{title}: {label}" if title else label), done, total))

    def clear(self, title: str = "") -> None:
        with self._lock:
            self._view.clear(title)

    def close(self) -> None:
        self._view.close()


class _Lines:
    """A line now and then. Trials that run side by side take turns."""

    def __init__(self, console: Console) -> None:
        self._console, self._last_line = console, time.monotonic()
        self._unsaid: dict[str, _Step] = {}

    def show(self, title: str, step: _Step) -> None:
        self._unsaid[title] = step
        if time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            # The command's own steps are never cleared, so one that has waited may be long over.
            turn = next(each for each in self._unsaid if each or not title)
            self._console.print(str(self._unsaid.pop(turn)), soft_wrap=True)

    def clear(self, title: str) -> None:
        self._unsaid.pop(title, None)

    def close(self) -> None:
        pass


class _Bars:
    def __init__(self, console: Console) -> None:
        # The text wraps, or a narrow terminal would cut off the figures at its end.
        text = TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold"))
        columns = text, BarColumn(12), TimeRemainingColumn()
        self._bars = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._tasks: dict[str, tuple[TaskID, str]] = {}

    def show(self, title: str, step: _Step) -> None:
        self._bars.start()
        if title not in self._tasks or self._tasks[title][1] != step.text:
            self.clear(title)
            self._tasks[title] = self._bars.add_task(step.text, total=step.total), step.text
        self._bars.update(self._tasks[title][0], completed=step.done)

    def clear(self, title: str) -> None:
        if title in self._tasks:
            self._bars.remove_task(self._tasks.pop(title)[0])

    def close(self) -> None:
        self._bars.stop()


class _Cell:
    """One output that is drawn again in place, and ends empty. rich's own would need ipywidgets."""

    def __init__(self, console: Console) -> None:
        # tqdm says so when the hub's client imports it, and then draws its bars as text.
        warnings.filterwarnings("ignore", "IProgress not found")
        self._steps: dict[str, _Step] = {}
        self._output: Any = None
        self._drawn = -float("inf")

    def show(self, title: str, step: _Step) -> None:
        self._steps[title] = step
        if time.monotonic() - self._drawn > SECONDS_BETWEEN_UPDATES:
            self._drawn = time.monotonic()
            self._draw()

    def clear(self, title: str) -> None:
        if self._steps.pop(title, None):
            self._draw()

    def close(self) -> None:
        self._steps.clear()
        if self._output:
            self._draw()

    def _draw(self) -> None:
        from IPython.display import display

        steps = self._steps.values()
        # In `code`, where MathJax leaves a name with dollar signs alone.
        bars = (
            f'<div><progress value="{done}" max="{total}"></progress> <code>{html.escape(text)}</code></div>'
            for text, done, total in steps
        )
        content = {"text/html": "".join(bars), "text/plain": "\n".join(map(str, steps))}
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = display(content, raw=True, display_id=True)
