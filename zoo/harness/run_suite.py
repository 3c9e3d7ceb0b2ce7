"""The suite that a run writes for itself: every row of the folder, from earlier commands too."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo.harness.earlier_run import absent_externals
from zoo.harness.folder import RunFolder
from zoo.harness.public import public_suite
from zoo.harness.records import Row
from zoo.harness.settings import RETIRED, with_weights
from zoo.harness.suite import RowRequest, Suite, as_suite_keys
from zoo.storage.files import relative_path


def suite_text(folder: RunFolder, suite: Suite) -> str:
    """`suite` is the latest command's."""
    here, run = folder.path, folder.stored_run()
    rows = [row for row in folder.stored_rows() if not (row.submitted or row.origin.in_script)]
    # With no row named, a suite would run the default methods.
    listed = [row for row in rows if not row.control or row.changes or row.grid] or rows
    earlier = [here / file for row in rows for file in row.origin.plugins]
    plugins = dict.fromkeys(file.resolve() for file in (*earlier, *suite.plugins) if file.exists())
    pools = [here / row.origin.pool for row in rows if row.origin.pool]
    names = {name for row in rows for name in (row.name, row.method)}
    changes: dict[str, Any] = {
        **as_suite_keys(run.options),
        "against": run.options.against if run.options.against in names else None,
        "folds": 1 if suite.hold_out else len(run.roles),
        "methods": [_request(row, suite, here) for row in listed],
        "external": [
            *suite.external,
            *(each for each in absent_externals(folder) if each not in suite.external),
        ],
        "tune": {},
        "plugins": list(plugins),
        "pool": suite.pool or next(iter(pools), None),
    }
    return public_suite(suite.model_copy(update=changes).to_table(here), here)


def _request(row: Row, suite: Suite, here: Path) -> RowRequest:
    def portable(source: str) -> str:
        return f"./{relative_path(Path(source), here).as_posix()}" if Path(source).is_absolute() else source

    def current(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in with_weights(settings, portable).items() if key not in RETIRED}

    # When the tuning grid chooses the weights, it chooses the recipe too.
    recipe = {} if "weights" in row.grid or row.pretrained else current(row.settings)
    return RowRequest.model_validate(
        {
            "method": portable(row.method),
            "name": None if row.name == row.method else row.name,
            "recipe": row.recipe or None,
            "set": current(row.changes),
            "tune": current(row.grid),
            "seed": None if row.origin.seed == suite.seed else row.origin.seed,
            "seeds": None if row.origin.seeds == suite.seeds else row.origin.seeds,
            "resolved": {key: value for key, value in recipe.items() if key not in {*row.changes, *row.grid}},
        }
    )
