"""The board's options, checked against the data before anything is trained."""

from collections.abc import Iterable, Sequence

from zoo.contract.class_names import is_healthy, is_negative
from zoo.contract.errors import InputError, suggestion
from zoo.contract.regions import MASK_SIZE
from zoo.data.reading.words import name_key
from zoo.harness.records import BoardOptions
from zoo.scoring import RANKABLE


def check_options(options: BoardOptions, classes: Sequence[str], column_names: Iterable[str]) -> None:
    """Raise `InputError` for a metric, class or column that does not exist."""
    if options.rank_by not in RANKABLE:
        raise InputError(f"--rank-by cannot be '{options.rank_by}'. {suggestion(options.rank_by, RANKABLE)}")
    if options.positive is not None:
        _find(options.positive, classes, "--positive: the data has no class")
        if len(classes) != 2:
            raise InputError(
                f"--positive is for data with two classes, and this has {len(classes)}. Leave it out."
            )
    names = list(column_names)
    for column in options.by:
        column_named(column, names)
    if not 2 <= options.grid <= MASK_SIZE:
        raise InputError(f"The localisation grid must be from 2 to {MASK_SIZE}, not {options.grid}.")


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


def positive_class(classes: Sequence[str], multilabel: bool, chosen: str | None = None) -> str | None:
    """Of two exclusive classes: the one chosen, or else the one whose name does not say "nothing wrong"."""
    if multilabel or len(classes) != 2:
        return None
    if chosen is not None:
        return _find(chosen, classes, "--positive: the data has no class")
    # Of "Normal" and "Non-COVID", the second is the disease. With nothing to go by, the later name is taken.
    return min(
        sorted(classes, reverse=True),
        key=lambda name: (is_negative(name), is_healthy(name)),
    )


def column_named(name: str, columns: Iterable[str]) -> str:
    """As in its table's header, too: `Scanner Type` is kept as `scanner_type`."""
    known = list(columns)
    alike = [each for each in known if name_key(each) == name_key(name)]
    return alike[0] if len(alike) == 1 else _find(name, known, "--by: the data has no column")


def _find(name: str, known: Sequence[str], complaint: str) -> str:
    matches = [name] if name in known else [each for each in known if each.casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"{complaint} '{name}'. {suggestion(name, known)}")
    return matches[0]
