"""A column's values as subgroups, none of which names an individual."""

import re
from dataclasses import dataclass

import numpy as np

FEWEST_PATIENTS = 10
MOST_SUBGROUPS = 20
POOLED, BLANK = "(small groups)", "(unknown)"
_IDENTIFYING = re.compile(
    r"patient(?!.*(sex|gender|age|position))|subject|case|name|mrn|accession|path|file(?!.*type)|uid|id$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Subgroup:
    name: str
    members: np.ndarray
    patients: int

    @property
    def scorable(self) -> bool:
        """False for a pool so small that its scores would be a few individuals' results."""
        return self.patients >= FEWEST_PATIENTS


def may_be_ids(name: str, column: np.ndarray) -> bool:
    """For data that lacks patient ids, where ten images with one value may all be of one person."""
    return bool(_IDENTIFYING.search(name)) or len(np.unique(column)) > MOST_SUBGROUPS


def subgroups(values: np.ndarray, groups: np.ndarray, *, name_none: bool = False) -> list[Subgroup]:
    """The largest values with enough patients, and then all the rest as one."""
    names, value = np.unique(values, return_inverse=True)
    patients = np.bincount(np.unique(np.stack([value, groups]), axis=1)[0], minlength=len(names))
    largest = np.argsort(-patients, kind="stable")[: 0 if name_none else MOST_SUBGROUPS]
    named = np.sort(largest[patients[largest] >= FEWEST_PATIENTS])
    found = [
        Subgroup(str(names[at]) or BLANK, np.flatnonzero(value == at), int(patients[at])) for at in named
    ]
    if len(rest := np.flatnonzero(~np.isin(value, named))):
        found.append(Subgroup(POOLED, rest, len(np.unique(groups[rest]))))
    return found
