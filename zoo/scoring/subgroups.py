"""A column's values as subgroups, none of which names an individual or gives away one's result."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from zoo.contract.class_names import looks_like_id_or_free_text

FEWEST_PATIENTS = 10
FEWEST_OF_A_CLASS = 5
MOST_SUBGROUPS = 20
POOLED, BLANK = "(small groups)", "(unknown)"
AGE_BANDS = (18, 40, 60, 80)
_MOST_UNBANDED = 10
_AGE = re.compile(r"(?<![a-z])(patient)?age(?![a-z])", re.IGNORECASE)
_IDENTIFYING = re.compile(
    r"patient(?!.*(sex|gender|age|position|weight|size))|subject|person|case|name|mrn|nhs|ssn|birth|dob"
    r"|accession|path(?!olog)|file(?!.*type)|^study$|uid|id$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Subgroup:
    name: str
    members: np.ndarray
    patients: int
    positives: tuple[int | None, ...]
    """Each class's samples. `None` where so few patients have it, or lack it, that it is not scored here."""
    scorable: bool
    """False for a pool so small that its scores would be a few individuals' results."""


def may_be_ids(name: str, column: np.ndarray) -> bool:
    """For data that lacks patient ids, where ten images with one value may all be of one person."""
    values = np.unique(column).tolist()
    many = len(values) > MOST_SUBGROUPS
    return many or bool(_IDENTIFYING.search(name)) or any(map(looks_like_id_or_free_text, values))


def as_numbers(column: np.ndarray) -> np.ndarray | None:
    """A column of measurements, with NaN where a cell holds none. `None` if most cells are not numbers."""
    values, which = np.unique(column, return_inverse=True)
    numbers = np.array(
        [float(text) if re.fullmatch(r"-?\d{1,9}(\.\d+)?", text) else np.nan for text in values.tolist()]
    )[which]
    return numbers if np.isfinite(numbers).sum() > 0.9 * np.count_nonzero(column != "") else None


def banded(name: str, column: np.ndarray) -> np.ndarray:
    """Ages in fixed bands, and other measurements of many values by quartile. Other columns are unchanged."""
    values = np.unique(column)
    if len(values) <= _MOST_UNBANDED or (numbers := as_numbers(column)) is None:
        return column
    if _AGE.search(name):
        edges = list(map(float, AGE_BANDS))
    elif _IDENTIFYING.search(name) or any(
        looks_like_id_or_free_text(text) for text in values.tolist() if text.isdecimal()
    ):
        return column
    else:
        edges = sorted({float(f"{edge:.2g}") for edge in np.nanquantile(numbers, (0.25, 0.5, 0.75))})
    between = (f"{low:g} to under {high:g}" for low, high in pairwise(edges))
    names = np.array([f"under {edges[0]:g}", *between, f"{edges[-1]:g} and over"])
    return np.where(np.isnan(numbers), "", names[np.searchsorted(edges, numbers, side="right")])


def subgroups(
    values: np.ndarray, groups: np.ndarray, labels: np.ndarray, multilabel: bool, *, name_none: bool = False
) -> list[Subgroup]:
    """The largest values that are safe to name and score, and then all the rest as one."""
    names, value = np.unique(values, return_inverse=True)
    patients = np.bincount(np.unique(np.stack([value, groups]), axis=1)[0], minlength=len(names))

    def subgroup(name: str, members: np.ndarray) -> Subgroup:
        return _subgroup(name, members, groups[members], labels[members], multilabel)

    found, rest = [], np.ones(len(values), bool)
    for at in np.argsort(-patients, kind="stable")[: 0 if name_none else MOST_SUBGROUPS]:
        group = subgroup(str(names[at]) or BLANK, np.flatnonzero(value == at))
        if group.scorable and not looks_like_id_or_free_text(group.name):
            found.append(group)
            rest[group.members] = False
    found.sort(key=lambda group: _natural_order(group.name))
    return [*found, subgroup(POOLED, np.flatnonzero(rest))] if rest.any() else found


def _subgroup(
    name: str, members: np.ndarray, groups: np.ndarray, labels: np.ndarray, multilabel: bool
) -> Subgroup:
    having, lacking = (
        np.array([len(np.unique(groups[column == side])) for column in labels.T]) for side in (1, 0)
    )
    thin = (having > 0) & (having < FEWEST_OF_A_CLASS)
    if multilabel:
        thin |= (lacking > 0) & (lacking < FEWEST_OF_A_CLASS)
    patients = len(np.unique(groups))
    left = np.count_nonzero(~thin & (having > 0))
    scorable = patients >= FEWEST_PATIENTS and (not thin.any() or left >= (1 if multilabel else 2))
    sizes = zip((labels == 1).sum(axis=0).tolist(), thin, strict=True)
    positives = tuple(size if scorable and not withheld else None for size, withheld in sizes)
    return Subgroup(name, members, patients, positives, bool(scorable))


def _natural_order(name: str) -> tuple[bool, bool, float, str]:
    number = re.match(r"-?\d+(\.\d+)?", name)
    return name == BLANK, not name.startswith("under "), float(number[0]) if number else np.inf, name
