"""From a `weights` setting to a file on this machine."""

import shutil
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from zoo.storage.files import build_once, zoo_home
from zoo.storage.names import slug

HUB_FILE = "model.safetensors"


class WeightsUnavailableError(Exception):
    """The row cannot run. Its message names the ways out."""


def fetch_weights(source: str) -> Path:
    """A local file, a URL or a hub id. What `ZOO_HOME` already holds is used without the network."""
    if Path(source).is_file():
        return Path(source)
    try:
        return _from_url(source) if source.startswith("https://") else _from_hub(source)
    except Exception as error:
        raise WeightsUnavailableError(
            f"its weights ({source}) are not in ZOO_HOME and could not be downloaded "
            f"({type(error).__name__}). Run `zoo fetch` on a machine with a network, "
            "or train from scratch with --set weights=none"
        ) from error


def _from_hub(hub_id: str) -> Path:
    # A plain folder, because the hub's own cache is made of links that do not survive a USB stick.
    def download(draft: Path) -> None:
        if isinstance(known := try_to_load_from_cache(hub_id, HUB_FILE), str):
            shutil.copyfile(known, draft / HUB_FILE)
        else:
            hf_hub_download(hub_id, HUB_FILE, local_dir=draft)

    return build_once(zoo_home() / "weights" / slug(hub_id), download) / HUB_FILE


def _from_url(url: str) -> Path:
    name = slug(url.rsplit("/", 1)[-1])

    def download(draft: Path) -> None:
        torch.hub.download_url_to_file(url, str(draft / name), progress=False)

    return build_once(zoo_home() / "weights" / slug(url), download) / name
