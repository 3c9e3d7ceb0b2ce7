"""`zoo.share`: a run's public files as one zip."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from zoo.api.leaderboard import open_runs, rescorable
from zoo.harness.earlier_run import stored_suite
from zoo.harness.handover import check_zip, write_zip
from zoo.harness.run_suite import suite_text
from zoo.report.board import write_board
from zoo.report.page import as_html
from zoo.report.results import score_run
from zoo.storage.files import user_path, write_text
from zoo.storage.names import slug


def share(runs: str | Path | Sequence[str | Path], out: str | Path | None = None, **options: Any) -> Path:
    """Write the zip and return its path. `options` are the board's, such as `rank_by`, as in `leaderboard`.

    Every file is made afresh from the stored predictions. None is copied from the run folder, where a user
    may have added to it, or an earlier release written a path.
    """
    folders = open_runs(runs)
    run, first = rescorable(folders, **options), folders[0]
    name = f"{slug(run.truth.name.lower())}-{'merged' if len(folders) > 1 else 'board'}.zip"
    target = user_path(out) if out else first.path
    check_zip(target := target / name if target.is_dir() else target)
    with TemporaryDirectory() as temporary:
        draft = Path(temporary)
        write_board(score_run(run), draft, latex=(first.path / "leaderboard.tex").exists())
        write_text(draft / "leaderboard.html", as_html(draft / "leaderboard.md", run.truth.name))
        with first.lock:
            if len(folders) == 1 and (suite := stored_suite(first)):
                write_text(draft / first.suite_file.name, suite_text(first, suite))
        write_zip(draft, target)
    return target
