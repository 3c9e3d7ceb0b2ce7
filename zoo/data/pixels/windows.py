"""The range of Hounsfield units that CT is shown in."""

import math
from typing import NamedTuple

from zoo.contract.errors import InputError, suggestion


class Window(NamedTuple):
    level: float
    width: float

    @property
    def span(self) -> tuple[float, float]:
        return self.level - self.width / 2, self.level + self.width / 2


WINDOWS = {
    "lung": Window(-600.0, 1500.0),
    "mediastinum": Window(50.0, 350.0),
    "bone": Window(400.0, 1800.0),
    "full": Window(1024.0, 4096.0),
}


def parse_window(text: str) -> Window:
    """A window's name, or `LEVEL,WIDTH` in Hounsfield units."""
    name = text.strip().lower()
    if name in WINDOWS:
        return WINDOWS[name]
    try:
        level, width = map(float, name.split(","))
    except ValueError:
        raise InputError(
            f"--window '{text}' is neither a name nor LEVEL,WIDTH, such as -600,1500. "
            + suggestion(name, WINDOWS)
        ) from None
    if not (math.isfinite(level) and 0 < width < math.inf):
        raise InputError(f"--window '{text}' needs a finite LEVEL, then a WIDTH above 0, such as -600,1500.")
    return Window(level, width)
