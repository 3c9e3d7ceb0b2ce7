"""Which of a file's first rows is the header."""

import itertools
from collections.abc import Iterable, Set

from zoo.data.reading.files.kinds import has_image_extension
from zoo.data.reading.words import name_key

type Line = tuple[int, list[str]]
"""A row's number in its file, and its cells."""

_ROWS_ABOVE_HEADER = 50


def best_header(lines: Iterable[Line], keys: Set[str]) -> tuple[tuple[int, int], int]:
    """How well the likeliest header row fits, and where it is. With no known name, the fullest row wins."""
    best, where = (0, 0), 0
    for at, (_, cells) in enumerate(itertools.islice(lines, _ROWS_ABOVE_HEADER)):
        is_data = any(has_image_extension(cell.strip()) for cell in cells)
        fit = (0 if is_data else len(keys & set(map(name_key, cells))), sum(map(bool, cells)))
        if fit[0] > best[0] or (fit[0] == best[0] and fit[1] > best[1] and best[1] <= 1):
            best, where = fit, at
    return best, where
