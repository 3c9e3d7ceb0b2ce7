"""Users' text made safe for a folder's name, a terminal or a shell, and names from content."""

import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from typing import Any

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


def digest(*parts: Any) -> str:
    """A 16-digit hash of bytes, numeric arrays and JSON values."""
    hashed = hashlib.sha256()
    for part in parts:
        if hasattr(part, "tobytes"):
            content = f"{part.dtype}{part.shape}".encode() + part.tobytes()
        else:
            content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hashed.update(len(content).to_bytes(8) + content)
    return hashed.hexdigest()[:16]


def printable(text: str) -> str:
    """For a terminal, which would obey the control characters in a user's names."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def command_line(words: Iterable[object]) -> str:
    """To paste into this system's shell. cmd.exe would keep POSIX's single quotes as part of a word."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(word) for word in words])


def slug(text: str) -> str:
    """A file name that is safe everywhere. Different texts get different names, whatever their case."""
    plain = re.sub(r"[^a-z0-9_.]+", "-", text.lower()).strip("-.")[:60]
    if plain and plain == text and not _WINDOWS_DEVICE.fullmatch(plain):
        return plain
    return f"{plain.replace('.', '-')}-{digest(text)[:6]}".lstrip("-")
