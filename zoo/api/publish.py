"""Write a run's public files from what its folder holds."""

from pathlib import Path
from typing import Any

from zoo.harness.folder import RunFolder, StoredRow
from zoo.harness.settings import with_weight_files
from zoo.harness.suite import RowRequest, Suite
from zoo.report.board import write_board
from zoo.report.card import write_card
from zoo.report.results import Results, score_run
from zoo.storage.files import relative_path, write_text


class Publisher:
    """Keeps the scores of rows that it has seen, so that a growing board scores each row once."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._scores: dict[str, Any] = {}

    def write(self, final: bool) -> Results:
        folder = self._folder
        with folder.board_lock():
            results = write_board(score_run(folder.load(), self._scores), folder.path, plots=final)
            trained = {row.name for row in results.scored if not (row.record.control or row.record.submitted)}
            for row in folder.stored_rows():
                if row.name in trained and row.trials:
                    folder.publish_model(row)
                    write_card(results, row.name, folder.model_folder(row.name))
        return results

    def write_suite(self, suite: Suite) -> None:
        """With every row of the folder, from earlier commands too, and all their settings."""
        here = self._folder.path
        with self._folder.board_lock():
            rows = [row for row in self._folder.stored_rows() if not (row.submitted or row.origin.in_script)]
            # With no row named, a suite would run the default methods.
            listed = [row for row in rows if not row.control or row.changes or row.grid] or rows
            earlier = [here / file for row in rows for file in row.origin.plugins]
            plugins = dict.fromkeys(file.resolve() for file in (*earlier, *suite.plugins) if file.exists())
            pools = [here / row.origin.pool for row in rows if row.origin.pool]
            names = {name for row in rows for name in (row.name, row.method)}
            changes: dict[str, Any] = {
                "methods": [_request(row, suite, here) for row in listed],
                "tune": {},
                "plugins": list(plugins),
                "pool": suite.pool or next(iter(pools), None),
                "against": suite.against if suite.against in names else None,
            }
            write_text(here / "suite.toml", suite.model_copy(update=changes).to_toml(here))


def _request(row: StoredRow, suite: Suite, here: Path) -> RowRequest:
    def portable(settings: dict[str, Any]) -> dict[str, Any]:
        return with_weight_files(settings, lambda file: relative_path(file, here).as_posix())

    # When the grid chooses the weights, it chooses the recipe too.
    recipe = {} if "weights" in row.grid else row.settings
    return RowRequest.model_validate(
        {
            "method": row.method,
            "name": None if row.name == row.method else row.name,
            "recipe": row.recipe,
            "set": portable(row.changes),
            "tune": portable(row.grid),
            "seed": None if row.origin.seed == suite.seed else row.origin.seed,
            "seeds": None if row.origin.seeds == suite.seeds else row.origin.seeds,
            "resolved": {key: value for key, value in recipe.items() if key not in row.changes | row.grid},
        }
    )
