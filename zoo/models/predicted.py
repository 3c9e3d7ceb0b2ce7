"""What a saved model said of some files: a table, CSV or JSON."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from zoo.contract.errors import InputError
from zoo.contract.examples import Prediction
from zoo.contract.samples import SetAside
from zoo.harness.model import ModelInfo
from zoo.harness.predictions import prediction_table
from zoo.report.markdown import one_line
from zoo.storage.csv_text import write_csv
from zoo.storage.files import user_path, write_text, zoo_home
from zoo.storage.names import digest

if TYPE_CHECKING:
    import pandas

NOT_JUDGED = "not judged"
WRITER = "chestzoo predict"


@dataclass(frozen=True)
class Predicted:
    info: ModelInfo
    ids: tuple[str, ...]
    """Each image's or scan's path, as it was given."""
    prediction: Prediction
    """Its arrays are in the order of `ids` and `classes`."""
    set_aside: tuple[SetAside, ...] = ()
    notes: tuple[str, ...] | None = None
    """Why each input is far outside the training images, or "". `None` for a model that cannot tell."""
    force: bool = False
    """Whether tables name a class for such inputs all the same."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.info.task.classes

    def to_pandas(self) -> pandas.DataFrame:
        """`id`, `predicted`, a `p:CLASS` column for each class, and `note`."""
        import pandas

        header, rows = self._cells()
        return pandas.DataFrame(rows, columns=header)

    def to_json(self) -> str:
        header, rows = self._cells()
        document = {
            "writer": WRITER,
            "format": 1,
            "method": self.info.method,
            "classes": self.classes,
            "probabilities": self.prediction.probabilities,
            "predictions": [dict(zip(header, row, strict=True)) for row in rows],
        }
        return json.dumps(document, indent=1)

    def table(self) -> Table:
        header, rows = self._cells()
        table = Table(box=box.SIMPLE_HEAD)
        for title in header:
            table.add_column(_shown(title), overflow="fold")
        for row in rows:
            table.add_row(*map(_shown, row))
        return table

    def write(self, target: str | Path) -> None:
        check_target(target := user_path(target))
        if target.suffix.lower() == ".json":
            write_text(target, self.to_json() + "\n")
        else:
            write_csv(target, *self._cells())
        with suppress(OSError):
            write_text(_receipt(target), "")

    def _cells(self) -> tuple[list[str], list[list[object]]]:
        header, rows = prediction_table(self.prediction, len(self), self.classes, self.info.task.multilabel)
        if self.notes is not None:
            header.append("note")
            for row, note in zip(rows, self.notes, strict=True):
                row[:] = NOT_JUDGED if note and not self.force else row[0], *row[1:], note
        return ["id", *header], [[name, *row] for name, row in zip(self.ids, rows, strict=True)]


def check_target(target: Path) -> None:
    """Refuse a file that predictions may not be written to."""
    if target.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"--out {target} must end in .csv or .json.")
    check_parents(target)
    if target.exists() and not (target.is_file() and _receipt(target).exists()):
        raise InputError(
            f"{target} exists, and `zoo predict` did not write it as it is now. Choose another name."
        )


def check_parents(target: Path) -> None:
    for parent in target.parents:
        if parent.is_file():
            raise InputError(f"{target} cannot be written, because {parent} is a file. Choose another place.")


def _receipt(file: Path) -> Path:
    """Named by a hash of what we wrote. The columns cannot tell: another tool's table may have the same."""
    return zoo_home() / "receipts" / digest(file.read_bytes())


def _shown(cell: object) -> Text:
    if cell is None:
        return Text("n/a")
    return Text(f"{cell:.3f}" if isinstance(cell, float) else one_line(str(cell)))
