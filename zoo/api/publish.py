"""Write a run's public files, and its explorer, from what its folder holds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.harness.earlier_run import stored_suite
from zoo.harness.folder import RunFolder
from zoo.harness.public import PUBLISHED, publishing
from zoo.harness.run_models import draft_model
from zoo.harness.run_suite import suite_text
from zoo.harness.suite import Suite
from zoo.report.board import write_board
from zoo.report.card import write_card
from zoo.report.explorer import write_explorer
from zoo.report.results import Results, score_run
from zoo.storage.files import write_text


class Publisher:
    """Keeps the scores of rows that it has seen, so that a growing board scores each row once."""

    def __init__(self, folder: RunFolder, suite: Suite | None = None) -> None:
        """Without the latest command's `suite`, the run's own is left as it is, unless it names paths."""
        if suite is None and not (folder.path / PUBLISHED).exists():
            suite = stored_suite(folder)
        self._folder, self._suite = folder, suite
        self._scores: dict[str, Any] = {}

    def write(self, plots: bool = True) -> Results:
        folder = self._folder
        with folder.lock, publishing(folder.path) as draft:
            results = draft_board(score_run(folder.load(), self._scores), draft, folder.path, plots=plots)
            for row in (each.record for each in results.scored):
                if not (row.control or row.submitted or row.pretrained):
                    write_card(results, row.name, draft_model(folder, row, results.positive, draft))
            if self._suite:
                write_text(draft / folder.suite_file.name, text := suite_text(folder, self._suite))
                write_text(folder.own_suite_file, text)
        return results


def draft_board(
    results: Results, draft: Path, target: Path, plots: bool = True, latex: bool = False
) -> Results:
    """Neither an earlier leaderboard.tex nor a run's explorer may go stale, so they are written again."""
    write_board(results, draft, plots=plots, latex=latex or (target / "leaderboard.tex").exists())
    if (folder := RunFolder(target)).is_run:
        write_explorer(results, folder.private)
    return replace(results, folder=target)
