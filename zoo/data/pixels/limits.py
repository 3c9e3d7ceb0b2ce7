"""What is too large to decode, and how a file that cannot be decoded is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo.contract.errors import InputError

MAX_PIXELS = 64_000_000
"""In one image or slice. The largest chest detectors have about 19 million."""
MAX_SLICES = 4_000
"""In one scan. A thin-slice chest CT has about 700."""
MAX_VOXELS = 1_100_000_000
"""In one file, which is held in memory while it is decoded: 4,000 slices of 512 x 512."""


class Unreadable(InputError):
    """A file that gives no pixels, or none that can be trusted."""

    def __init__(self, path: Path, reason: str, detail: str = "") -> None:
        super().__init__(path, reason, detail)
        self.path = path
        self.reason = reason
        """Public, unlike the path and a library's `detail`, which may name a patient."""
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" + (f" ({self.detail})" if self.detail else "")


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Blame `path` for what the block raises: decoders meet damaged files with errors of every type."""
    try:
        yield
    except InputError, MemoryError, ImportError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise Unreadable(path, "cannot be opened", error.strerror or "") from error
    except Exception as error:
        raise Unreadable(path, "truncated or damaged", " ".join(str(error).split())[:200]) from error


def check_size(path: Path, width: int, height: int, slices: int = 1) -> None:
    """Refuse what is past a limit, from its header alone."""
    shape = f"{width:,} x {height:,}"
    if width * height > MAX_PIXELS:
        raise Unreadable(path, f"more than {MAX_PIXELS:,} pixels", f"{shape}; save it smaller")
    if slices > MAX_SLICES:
        raise Unreadable(path, f"more than {MAX_SLICES:,} slices", f"{slices:,}; keep fewer")
    if width * height * slices > MAX_VOXELS:
        raise Unreadable(path, f"more than {MAX_VOXELS:,} voxels", f"{shape} x {slices:,}; save it smaller")
