"""From a `weights` setting to a file on this machine, or to a folder with a backbone's description too."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

from zoo.contract.errors import ContractError
from zoo.storage.files import build_once, move, user_path, zoo_home
from zoo.storage.names import digest, slug
from zoo.training.downloads import BadDownloadError, check_download, download, fault_in

HF = "hf:"
TIMM_HUB = "hf-hub:"
WEIGHT_FILES = (
    *(
        "model.safetensors",
        "model.safetensors.index.json",
        "pytorch_model.bin",
        "pytorch_model.bin.index.json",
    ),
    *("open_clip_model.safetensors", "open_clip_pytorch_model.bin"),
)
"""The first that a repository has is used. An index names the shards of a large model."""
CONFIG_FILES = ("config.json", "open_clip_config.json")
PREPROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


class WeightsUnavailableError(ContractError):
    """The row cannot run. Its message names the ways out."""


def fetch_weights(source: str) -> Path:
    """A file, from a path, a URL or `owner/name[@revision]`; or for `hf:ID` and `hf:FOLDER`, a folder.

    What `ZOO_HOME` already holds is used without the network.
    """
    local = user_path(source.removeprefix(HF))
    if local.is_dir() if source.startswith(HF) else local.is_file():
        return local.absolute()
    with _explained(source):
        if source.startswith("https://"):
            return _from_url(source)
        hub_id = source.removeprefix(HF).removeprefix(TIMM_HUB)
        if source.startswith(HF):
            return _kept(source, lambda folder: _get_backbone(hub_id, folder))
        folder = _kept(hub_id, lambda folder: _get_weights(hub_id, folder))
        return files[0] if len(files := weight_files(folder)) == 1 else folder


def fetch_description(hub_id: str) -> Path:
    """A folder with the backbone's configuration, for when its published weights are not wanted."""
    for folder in (user_path(hub_id), zoo_home() / "weights" / slug(HF + hub_id)):
        if folder.is_dir():
            return folder
    with _explained(HF + hub_id):
        return _kept(f"description of {hub_id}", lambda folder: _get_description(hub_id, folder))


def weight_files(weights: Path) -> list[Path]:
    if weights.is_file():
        return [weights]
    for file in (weights / name for name in WEIGHT_FILES):
        if file.is_file():
            return [weights / name for name in _shards(file)] if file.suffix == ".json" else [file]
    raise WeightsUnavailableError(
        f"the folder {weights.name} holds no {WEIGHT_FILES[0]} or {WEIGHT_FILES[2]}"
    )


def description_files(folder: Path) -> list[Path]:
    return [file for name in (*CONFIG_FILES, *PREPROCESSOR_FILES) if (file := folder / name).is_file()]


def weights_digest(weights: Path) -> str:
    hashes = [digest(file.read_bytes()) for file in (*weight_files(weights), *description_files(weights))]
    return hashes[0] if weights.is_file() else digest(hashes)


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A link may carry a signature or a password, and this message goes on the board.
        name = _file_name(source) if source.startswith("https://") else source
        raise WeightsUnavailableError(f"its weights ({name}) {_trouble(error)}") from error


def _trouble(error: Exception) -> str:
    match error:
        case errors.GatedRepoError():
            return (
                "are gated. Accept their terms on the model's page at huggingface.co, and run `hf auth login`"
            )
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return "are not on the hub. Check the spelling; for a private repository, run `hf auth login`"
        case errors.RevisionNotFoundError():
            return "have no such revision. Give a branch, a tag or a commit after the @"
        case BadDownloadError():
            return f"could not be downloaded: {error}"
    return (
        f"are not in ZOO_HOME and could not be downloaded ({type(error).__name__}). "
        "Run `zoo fetch` on a machine with a network, or train from scratch with --set weights=none"
    )


def _kept(source: str, fill: Callable[[Path], object]) -> Path:
    """A plain folder, because the hub's own cache is made of links that do not survive a USB stick."""
    folder = zoo_home() / "weights" / slug(source)
    if any(fault_in(file) for file in folder.glob("[!.]*") if file.is_file()):
        shutil.rmtree(folder)

    def fill_and_move(draft: Path) -> None:
        # Unlike the draft, this outlives a failure, so that the next attempt carries on.
        (unfinished := folder.with_name(f"{folder.name}.download")).mkdir(exist_ok=True)
        try:
            fill(unfinished)
        finally:
            with suppress(OSError):
                unfinished.rmdir()
        for file in filter(Path.is_file, unfinished.iterdir()):
            move(file, draft / file.name)
        shutil.rmtree(unfinished)

    return build_once(folder, fill_and_move)


def _from_url(url: str) -> Path:
    path = PurePosixPath(_file_name(url))
    name = slug(path.stem) + (f".{slug(path.suffix[1:].lower())}" if path.suffix else "")
    folder = _kept(url, lambda folder: download(url, folder / name))
    return next(folder.glob("[!.]*"))


def _file_name(url: str) -> str:
    return urlsplit(url).path.rpartition("/")[2]


def _get_backbone(hub_id: str, folder: Path) -> None:
    _get_description(hub_id, folder)
    _get_weights(hub_id, folder)


def _get_weights(hub_id: str, folder: Path) -> None:
    if (file := _get_first(hub_id, WEIGHT_FILES, folder)) is None:
        raise BadDownloadError(
            f"the repository has no {WEIGHT_FILES[0]} or {WEIGHT_FILES[2]}; give a file's link"
        )
    for name in _shards(file) if file.suffix == ".json" else []:
        if _get_first(hub_id, [name], folder) is None:
            raise BadDownloadError("the repository lacks one of its shards")
    for file in weight_files(folder):
        check_download(file)


def _get_description(hub_id: str, folder: Path) -> None:
    if _get_first(hub_id, CONFIG_FILES, folder) is None:
        raise BadDownloadError(f"the repository has no {CONFIG_FILES[0]}, which describes the network")
    _get_first(hub_id, PREPROCESSOR_FILES, folder)


def _get_first(hub_id: str, names: Sequence[str], folder: Path) -> Path | None:
    """The first of these files that the repository has, from the hub's own cache if one is there."""
    repository, _, revision = hub_id.partition("@")
    for name in names:
        if isinstance(cached := try_to_load_from_cache(repository, name, None, revision or None), str):
            return Path(shutil.copyfile(cached, folder / name))
    options: dict[str, Any] = {"revision": revision} if revision else {}
    for name in names:
        with suppress(errors.RemoteEntryNotFoundError):
            hf_hub_download(repository, name, local_dir=folder, **options)
            return folder / name
    return None


def _shards(index: Path) -> list[str]:
    """Bare names, so that a stranger's index cannot point outside its folder."""
    return sorted({Path(name).name for name in json.loads(index.read_text("utf-8"))["weight_map"].values()})
