"""A worker process: it reads requests as lines of JSON and answers likewise. Its arguments are plugin files."""

import faulthandler
import gc
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_type_hints

from zoo.contract.errors import InputError
from zoo.harness.job import Failure, Job
from zoo.harness.services import SERVICES
from zoo.harness.stored import from_plain, to_plain
from zoo.harness.trial import run_job
from zoo.registry.discovery import discover


@contextmanager
def output_to(log: Path) -> Iterator[None]:
    """At the level of descriptors, so that C libraries and a crash's last words land in the log too."""
    original = os.dup(2)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(original, 1)
        os.dup2(original, 2)
        os.close(original)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command decides when its workers end.
    faulthandler.enable()
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()

    def send(kind: str, content: Any) -> None:
        answers.write(json.dumps([kind, content]) + "\n")

    _import_ahead()
    registry = discover(map(Path, sys.argv[1:]))
    while True:
        name, argument = json.loads(requests.get())
        if name in SERVICES:
            argument_type, _, answer_type = get_type_hints(SERVICES[name]).values()
            try:
                send(
                    "answer",
                    to_plain(SERVICES[name](from_plain(argument, argument_type), registry), answer_type),
                )
            except InputError as error:
                send("refusal", str(error))
        else:
            job, device = from_plain(argument, tuple[Job, str])
            failure = run_job(job, registry, device, lambda *step: send("progress", step), output_to)
            gc.collect()
            send("answer", to_plain(failure, Failure | None))


def _import_ahead() -> None:
    """Take the seconds that torch needs while the command is still reading the data."""
    gc.disable()
    import zoo.training.backbone_method  # noqa: F401

    gc.freeze()
    gc.enable()


def _listen(requests: queue.SimpleQueue[str]) -> None:
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)  # The command has gone, however it ended: nobody is waiting for this work.


if __name__ == "__main__":
    main()
