"""The board's options, checked against the data before anything is trained."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from zoo.contract.class_names import is_good_outcome, is_negative
from zoo.contract.errors import InputError, suggestion
from zoo.contract.regions import MASK_SIZE
from zoo.data.reading.words import name_key
from zoo.scoring.classification import RANKABLE
from zoo.scoring.thresholds import check_threshold_rule

RANK_BY = (*RANKABLE, "follows_lungs")


@dataclass(frozen=True)
class PositiveClass:
    name: str
    index: int
    guessed: bool = False
    """Neither the user nor the names told, so it is the rarer class."""


def check_options(
    classes: Sequence[str],
    column_names: Iterable[str],
    *,
    rank_by: str = "auroc",
    positive: str | None = None,
    against: str | None = None,
    by: Iterable[str] = (),
    grid: int = 14,
    threshold: str = "youden",
    score_by: str = "sample",
    swap_classes: Iterable[str] = (),
) -> None:
    """Raise `InputError` for a metric, class, column or rule that does not exist.

    It takes every board option by its name. `against` needs the rows, so `check_against` checks it.
    """
    if rank_by not in RANK_BY:
        raise InputError(f"--rank-by cannot be '{rank_by}'. {suggestion(rank_by, RANK_BY)}")
    if positive is not None:
        _find(positive, classes, "--positive: the data has no class")
        if len(classes) != 2:
            raise InputError(
                f"--positive is for data with two classes, and this has {len(classes)}. Leave it out."
            )
    names = list(column_names)
    for column in by:
        column_named(column, names)
    if score_by not in ("sample", "patient"):
        column_named(score_by, names, "score_by")
    for name in swap_classes:
        _find(name, classes, "swap_classes: the data has no class")
    if not 2 <= grid <= MASK_SIZE:
        raise InputError(f"The localisation grid must be from 2 to {MASK_SIZE}, not {grid}.")
    check_threshold_rule(threshold)


def check_against(against: str | None, rows: Iterable[tuple[str, str]]) -> None:
    """It must name a row, or the method of exactly one. `rows` are their names and methods."""
    methods = dict(rows)
    if against is None or against in methods:
        return
    meant = [name for name, method in methods.items() if method == against]
    if len(meant) != 1:
        fault = "the method of several rows" if meant else "no row of this run"
        raise InputError(
            f"--against names '{against}', which is {fault}. {suggestion(against, meant or methods)}"
        )


def positive_class(
    classes: Sequence[str], labels: np.ndarray, multilabel: bool, chosen: str | None = None
) -> PositiveClass | None:
    """Of two exclusive classes: the one chosen, or else the one named as a disease, or else the rarer.

    `labels` is (samples, classes), of the whole data set, so that every fold has the same answer.
    """
    if multilabel or len(classes) != 2:
        return None
    if chosen is not None:
        name = _find(chosen, classes, "--positive: the data has no class")
        return PositiveClass(name, classes.index(name))
    # Of "Normal" and "Non-COVID" both are negative, but only the first says that nothing is wrong.
    wellness = [is_negative(name) + is_good_outcome(name) for name in classes]
    sizes = (labels == 1).sum(axis=0)
    index = min((0, 1), key=lambda at: (wellness[at], sizes[at], classes[at]))
    return PositiveClass(classes[index], index, guessed=wellness[0] == wellness[1])


def column_named(name: str, columns: Iterable[str], option: str = "--by") -> str:
    """As in its table's header, too: `Scanner Type` is kept as `scanner_type`."""
    known = list(columns)
    alike = [each for each in known if name_key(each) == name_key(name)]
    return alike[0] if len(alike) == 1 else _find(name, known, f"{option}: the data has no column")


def _find(name: str, known: Sequence[str], complaint: str) -> str:
    matches = [name] if name in known else [each for each in known if each.casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"{complaint} '{name}'. {suggestion(name, known)}")
    return matches[0]
