"""One file from a URL, carried on after a break and checked before it is kept."""

import hashlib
import zipfile
from http import HTTPStatus
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import torch
from safetensors import SafetensorError, safe_open

SECONDS_OF_SILENCE = 60
HASHED_NAMES = "https://download.pytorch.org/"
"""Its file names end in the start of their SHA-256. Elsewhere such digits may be a date or a commit."""


class BadDownloadError(Exception):
    """The message says what was wrong with the file, and holds no URL."""


def download(url: str, file: Path) -> None:
    """What `file` already holds is kept, if the server still has the same version and can send the rest."""
    version = file.with_name(f"{file.name}.etag")
    headers = {}
    if file.exists() and version.exists() and (tag := version.read_text("utf-8")):
        headers = {"Range": f"bytes={file.stat().st_size}-", "If-Range": tag}
    try:
        response = urlopen(Request(url, headers=headers), timeout=SECONDS_OF_SILENCE)
    except HTTPError as error:
        error.close()
        if headers and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            file.unlink()
            return download(url, file)
        raise BadDownloadError(f"the server answered {error.code}") from error
    with response, file.open("ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb") as stream:
        version.write_text(response.headers.get("ETag", ""), "utf-8")
        while block := response.read(2**20):
            stream.write(block)
        if response.length:  # The bytes that were announced and never came.
            raise BadDownloadError("the download was cut off; the same command carries on")
    version.unlink()
    if url.startswith(HASHED_NAMES) and (start := torch.hub.HASH_REGEX.search(url.rpartition("/")[2])):
        with file.open("rb") as stream:
            is_right = hashlib.file_digest(stream, "sha256").hexdigest().startswith(start[1])
        if not is_right:
            file.unlink()
            raise BadDownloadError("the file does not have the hash in its name")
    check_download(file)


def check_download(file: Path) -> None:
    """Delete what cannot be weights, and say why. A plugin may read any format, so others pass."""
    if fault := fault_in(file):
        file.unlink()
        raise BadDownloadError(fault)


def is_safetensors(file: Path) -> bool:
    """By content: eight bytes of length, then a JSON header. A URL need not give the file a suffix."""
    with file.open("rb") as stream:
        return stream.read(9)[4:] == b"\0\0\0\0{"


def fault_in(file: Path) -> str:
    """Empty if it opens. Only a header or an index is read."""
    with file.open("rb") as stream:
        start = stream.read(512)
    if not start or start.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return "the server sent a web page or nothing, and no weights; give the file's direct link"
    try:
        if is_safetensors(file):
            with safe_open(file, "pt"):
                pass
        elif start.startswith(b"PK"):
            zipfile.ZipFile(file).close()
    except SafetensorError, zipfile.BadZipFile:
        return "the file is incomplete"
    return ""
