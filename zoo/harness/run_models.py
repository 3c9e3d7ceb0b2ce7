"""A run's `models/`: each row's model of the first fold and seed, copied out of `private/`."""

import shutil
from dataclasses import replace
from pathlib import Path

from zoo.harness.folder import RunFolder
from zoo.harness.model import FAMILIAR_FILE, MODEL_FILE, STATE_FOLDER, ModelInfo
from zoo.harness.predictions import TRAIN_AGAIN
from zoo.harness.public import public_method, public_settings
from zoo.harness.records import Row
from zoo.harness.stored import read_json, write_json
from zoo.harness.trial import MODEL_FOLDER
from zoo.storage.files import write_text
from zoo.storage.names import slug

_STAMP = ".trial"


def draft_model(folder: RunFolder, row: Row, positive: str | None, draft: Path) -> Path:
    """Put into the `draft` of the public files what the row's model lacks there. Returns its folder."""
    trial, place = row.trials[0], Path("models", slug(row.name))
    source, target = folder.trial_folder(row.name, trial.hash) / MODEL_FOLDER, folder.path / place
    info = read_json(source / MODEL_FILE, ModelInfo, dict, TRAIN_AGAIN)
    if trial.threshold_rule:  # The board's options may have changed since it was trained.
        info = replace(
            info, positive=positive, threshold=trial.threshold, threshold_rule=trial.threshold_rule
        )
    write_json(draft / place / MODEL_FILE, _public(info))
    if folder.familiar_file.is_file() and info.code:  # Format 1's models judge every input, as they did.
        shutil.copyfile(folder.familiar_file, draft / place / FAMILIAR_FILE)

    stamp = target / _STAMP
    if not stamp.is_file() or stamp.read_text("utf-8") != trial.hash or _sizes(source) != _sizes(target):
        shutil.rmtree(target / STATE_FOLDER, ignore_errors=True)
        # Not their modes, so that the copies are as readable as the umask says.
        shutil.copytree(source / STATE_FOLDER, draft / place / STATE_FOLDER, copy_function=shutil.copyfile)
        for member in (draft / place / STATE_FOLDER).glob(f"*/{MODEL_FILE}"):  # Of an ensemble.
            write_json(member, _public(read_json(member, ModelInfo)))
        write_text(draft / place / _STAMP, trial.hash)
    return draft / place


def _public(info: ModelInfo) -> ModelInfo:
    return replace(info, method=public_method(info.method), settings=public_settings(info.settings))


def _sizes(model: Path) -> dict[Path, int]:
    files = filter(Path.is_file, (model / STATE_FOLDER).rglob("*"))
    return {file.relative_to(model): file.stat().st_size for file in files if file.name != MODEL_FILE}
