"""Tell a trial's epochs to its log and to the plugins' observers, none of which can fail the trial."""

import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

from zoo.contract.observer import Epoch, ObservedTrial, Observer
from zoo.harness.public import public_method, public_settings
from zoo.harness.trial import Trial


class Observers:
    """A context manager around the trial's training."""

    def __init__(self, trial: Trial, kinds: Sequence[type[Observer]]) -> None:
        self._trial, self._kinds = trial, kinds
        self._open: list[Observer] = []
        self._failed: dict[type[Observer], str] = {}
        self.seconds = 0.0
        """What they took, which is not the method's training time."""

    def __enter__(self) -> Self:
        for kind in self._kinds:
            with self._guard(kind):
                self._open.append(kind(_as_observed(self._trial)))
        return self

    def epoch(self, epoch: Epoch) -> None:
        self._log(f"{epoch.stage}, epoch {epoch.number}: {epoch.figures() or 'done'}\n")
        for observer in self._open:
            if type(observer) not in self._failed:
                with self._guard(type(observer)):
                    observer.epoch(epoch)

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for observer in self._open:
            with self._guard(type(observer)):
                observer.close(error is None)

    def complaints(self) -> list[str]:
        return [
            f"{self._trial.title}: the observer {kind.__name__} was dropped: {why}\n  Log: {self._trial.log}"
            for kind, why in self._failed.items()
        ]

    @contextmanager
    def _guard(self, kind: type[Observer]) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        except (Exception, SystemExit) as error:
            self._failed.setdefault(kind, f"{type(error).__name__}: {error}")
            self._log(traceback.format_exc())
        self.seconds += time.perf_counter() - start

    def _log(self, text: str) -> None:
        with suppress(OSError), self._trial.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(text)


def _as_observed(trial: Trial) -> ObservedTrial:
    method, settings = public_method(trial.method), public_settings(trial.settings)
    private = trial.data.truth.parent
    return ObservedTrial(
        trial.folder.name, trial.title, trial.row, method, trial.fold, trial.seed, settings, private
    )
