"""A worker process: it reads requests as lines of JSON and answers likewise. Its arguments are plugins."""

import faulthandler
import gc
import json
import os
import queue
import sys
import threading
from pathlib import Path
from typing import Any, get_type_hints

from zoo.contract.errors import InputError
from zoo.harness.executors.process import kill_descendants, output_to
from zoo.harness.job import Failure, Job
from zoo.harness.loading import collector_paused
from zoo.harness.services import SERVICES
from zoo.harness.stored import from_plain, to_plain
from zoo.harness.trial import run_job
from zoo.registry.discovery import Registry, discover


class Channel:
    """The pipes to the command, moved off the standard streams, which any plugin may read or write."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), encoding="utf-8")
        self._outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._requests: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._sending = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self) -> Any:
        return json.loads(self._requests.get())

    def send(self, kind: str, content: Any) -> None:
        with self._sending:
            self._outgoing.write(json.dumps([kind, content]) + "\n")

    def progress(self, label: str, done: int, total: int) -> None:
        self.send("progress", [str(label), int(done), int(total)])

    def _listen(self) -> None:
        for line in self._incoming:
            self._requests.put(line)
        # The command has gone, however it ended: nobody is waiting for this work.
        kill_descendants(os.getpid())
        os._exit(0)


def main() -> None:
    faulthandler.enable()
    channel = Channel()
    registry = discover(map(Path, sys.argv[1:]))
    while True:
        name, argument = channel.receive()
        if name == "warm_up":
            _import_torch()
        elif name == "trial":
            job, device = from_plain(argument, tuple[Job, str])
            channel.send("answer", to_plain(_trial(job, device, registry, channel), Failure | None))
        else:
            argument_type, _, answer_type = get_type_hints(SERVICES[name]).values()
            try:
                answer = SERVICES[name](from_plain(argument, argument_type), registry)
            except InputError as error:
                channel.send("refusal", str(error))
            else:
                channel.send("answer", to_plain(answer, answer_type))


def _trial(job: Job, device: str, registry: Registry, channel: Channel) -> Failure | None:
    if device.startswith("cuda:"):
        import torch

        torch.cuda.set_device(device)  # Or a plugin's bare `.cuda()` would land on another worker's card.
    here = Path.cwd()
    failure = run_job(job, registry, device, channel.progress, output_to)
    os.chdir(here)  # The next job's paths may be relative.
    gc.collect()
    return failure


@collector_paused()
def _import_torch() -> None:
    import zoo.training.backbone_method  # noqa: F401

    gc.freeze()  # So that no later collection walks what was imported.
