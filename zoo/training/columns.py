"""A table's text columns as numbers for a network, scaled and encoded as the training data suggests."""

import json
import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from zoo.contract.errors import ContractError

MOST_CATEGORIES = 32
_UNKNOWN = {"", "-", "?", "na", "n/a", "nan", "none", "null", "unknown"}
_SAME_AS = {"male": "m", "female": "f"}


@dataclass(frozen=True)
class Column:
    name: str
    categories: list[str] | None = None
    """Each gets a 0 or 1. `None` for a column of numbers."""
    mean: float = 0
    spread: float = 1
    marks_unknown: bool = False
    """Whether a second value is 1 where the number is unknown. Only if training saw such a gap."""

    @classmethod
    def fit(cls, name: str, cells: np.ndarray) -> Column:
        known = [word for word in _words(cells) if word]
        numbers = [number for number in map(_number, known) if number is not None]
        if len(numbers) > len(known) / 2:
            return cls(
                name, None, float(np.mean(numbers)), float(np.std(numbers)) or 1, len(numbers) < len(cells)
            )
        # A value that only one sample has teaches nothing, and might name that sample in the saved model.
        common = Counter(sorted(known)).most_common(MOST_CATEGORIES)
        return cls(name, sorted(word for word, count in common if count > 1))

    @property
    def width(self) -> int:
        return 1 + self.marks_unknown if self.categories is None else len(self.categories)

    def encode(self, cells: np.ndarray) -> np.ndarray:
        words = _words(cells)
        if self.categories is not None:
            return np.array([[word == each for each in self.categories] for word in words], bool)
        numbers = np.array([_number(word) for word in words], float)
        unknown = np.isnan(numbers)
        if any(letter.isdigit() for word, gap in zip(words, unknown, strict=True) if gap for letter in word):
            raise ContractError(
                f"the column '{self.name}' holds numbers, but some cells are not plain ones such as 62.5. "
                "Write them so, or leave them empty"
            )
        scaled = np.where(unknown, 0, (numbers - self.mean) / self.spread)
        return np.stack([scaled, unknown], axis=1)[:, : self.width]


def encode_columns(columns: Sequence[Column], metadata: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    """(samples, the columns' widths together), in float32."""
    if absent := [column.name for column in columns if column.name not in metadata]:
        raise ContractError(f"the model was trained with the column '{absent[0]}', which this data lacks")
    parts = [column.encode(metadata[column.name]) for column in columns]
    return np.concatenate([np.zeros((count, 0)), *parts], axis=1, dtype=np.float32)


def warn_of_other_categories(columns: Sequence[Column], metadata: Mapping[str, np.ndarray]) -> None:
    """One rare value is simply unknown. A whole column of them is written another way than in training."""
    for column in columns:
        words = [word for word in _words(metadata.get(column.name, np.array([]))) if word]
        if column.categories and len(words) > 1 and set(words).isdisjoint(column.categories):
            known = ", ".join(column.categories)
            warnings.warn(f"No '{column.name}' is one that the model knows ({known}).", stacklevel=2)


def save_columns(columns: Sequence[Column], file: Path) -> None:
    if columns:
        file.write_text(json.dumps([asdict(column) for column in columns]), "utf-8")


def load_columns(file: Path) -> list[Column]:
    return [Column(**fields) for fields in json.loads(file.read_text("utf-8"))] if file.exists() else []


def _words(cells: np.ndarray) -> list[str]:
    """In lower case, and empty where unknown."""
    words = (str(cell).strip().casefold() for cell in cells)
    return ["" if word in _UNKNOWN else _SAME_AS.get(word, word) for word in words]


def _number(word: str) -> float | None:
    """De-identified tables cap ages, as in `>89` or `90+`."""
    try:
        number = float(word.strip("<>=≤≥+ "))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
