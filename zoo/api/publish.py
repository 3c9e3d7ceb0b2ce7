"""Write a run's public files from what its folder holds."""

from pathlib import Path
from typing import Any

from filelock import FileLock

from zoo.harness.folder import RunFolder
from zoo.harness.suite import RowRequest, Suite
from zoo.report.board import write_board
from zoo.report.card import write_card
from zoo.report.results import Results, score_run
from zoo.storage.files import write_text


class Publisher:
    """Keeps the scores of rows that it has seen, so that a growing board scores each row once."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._scores: dict[str, Any] = {}

    def write(self, final: bool) -> Results:
        folder = self._folder
        with FileLock(folder.private / "board.lock"):  # Another command may be adding rows too.
            results = write_board(score_run(folder.load(), self._scores), folder.path, plots=final)
            for row in folder.stored_rows():
                if row.status == "ok" and not row.control and not row.submitted:
                    folder.publish_model(row)
                    write_card(results, row.name, folder.model_folder(row.name))
        return results

    def write_suite(self, suite: Suite) -> None:
        """With every row of the folder, from earlier commands too, and all their settings."""
        folder, file = self._folder, self._folder.path / "suite.toml"
        stored = [
            row for row in folder.stored_rows() if not row.submitted and (row.changes or not row.control)
        ]
        rows = [
            RowRequest.model_validate({
                "method": row.method,
                "name": None if row.name == row.method else row.name,
                "recipe": row.recipe,
                "set": row.changes,
                "resolved": {key: value for key, value in row.settings.items() if key not in row.changes},
            })
            for row in stored
        ]  # fmt: skip
        tune = {f"{row.name}.{key}": list(values) for row in stored for key, values in row.grid.items()}
        earlier = Suite.combine(file, {}).plugins if file.exists() else []
        plugins = [
            path for path in dict.fromkeys(map(Path.resolve, [*earlier, *suite.plugins])) if path.exists()
        ]
        write_text(
            file,
            suite.model_copy(update={"methods": rows, "tune": tune, "plugins": plugins}).to_toml(folder.path),
        )
