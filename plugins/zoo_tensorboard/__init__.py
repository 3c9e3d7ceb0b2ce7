"""Learning curves for TensorBoard, if it is installed: `tensorboard --logdir RUN/private/tensorboard`."""

import re
import time
from importlib.util import find_spec
from typing import Any

import zoo


class TensorBoard(zoo.Observer):
    """Each stage of each trial is one of TensorBoard's runs, so that all share the same four charts."""

    def __init__(self, trial: zoo.ObservedTrial) -> None:
        super().__init__(trial)
        self._folder = trial.private / "tensorboard" / f"{_file_name(trial.title)} {trial.id[:6]}"
        self._writers: dict[str, Any] = {}

    def epoch(self, epoch: zoo.Epoch) -> None:
        # Imported here, because every command imports this module.
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        when = {"wall_time": time.time(), "step": epoch.number}
        if epoch.stage not in self._writers:
            self._writers[epoch.stage] = EventFileWriter(str(self._folder / _file_name(epoch.stage)))
            (self._folder / "row.txt").write_text(self.trial.row, "utf-8")  # For `zoo remove`.
            # TensorBoard then forgets what an earlier attempt wrote from this epoch on.
            self._writers[epoch.stage].add_event(Event(session_log={"status": SessionLog.START}, **when))
        figures = {
            "loss/train": epoch.train_loss,
            "loss/val": epoch.val_loss,
            "score/val": epoch.val_score,
            "seconds": epoch.seconds,
        }
        values = [{"tag": tag, "simple_value": value} for tag, value in figures.items() if value is not None]
        self._writers[epoch.stage].add_event(Event(summary={"value": values}, **when))
        self._writers[epoch.stage].flush()  # A cluster may end the job at any time.

    def close(self, finished: bool) -> None:
        for writer in self._writers.values():
            writer.close()


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.,=+ -]", "_", text, flags=re.ASCII)[:100].strip(". ") or "_"


@zoo.hookimpl
def zoo_observers() -> list[type[zoo.Observer]]:
    return [TensorBoard] if find_spec("tensorboard") else []
