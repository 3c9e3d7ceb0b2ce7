"""The meaning of single cells: numbers, ids and ticks. Each raises ValueError with the mend."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from decimal import Decimal

from zoo.data.reading.words import fold

DIGITS_A_SPREADSHEET_KEEPS = 15

_WHOLE_WITH_POINT = re.compile(r"(-?\d+)[.,]0")
_EXPONENT = re.compile(r"\d([.,]\d+e[+-]?|e\+)\d{1,2}", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.\s]\d{3})+")
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]([.,])\d{3}")
_SHOWN_IN_FULL = 10**11
"""Spreadsheets write smaller numbers with all their digits."""
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)")
_AGE = re.compile(r"(\d{1,3}(?:[.,]\d+)?)\s*(?:([ymwd])[a-z]*)?")
_IN_A_YEAR = {None: 1, "y": 1, "m": 12, "w": 52, "d": 365}
_OLDEST = 120
_NUMBERED_NAME = re.compile(r"[a-z]?0*(\d+)")
_MISSING = {"na", "n/a", "<na>", "nan", "null"}
_NO_VALUE = {*_MISSING, "", "-", "?", "none"}
_NO_ID = {*_NO_VALUE, "unknown", "anon", "anonymous", "anonymized", "anonymised", "removed"}
_TICKS = {
    **dict.fromkeys(["1", "yes", "y", "true", "x", "+", "positive", "pos", "present"], 1),
    **dict.fromkeys(["0", "no", "n", "false", "-", "negative", "neg", "absent"], 0),
    **dict.fromkeys(["-1", "?", "uncertain", "unknown"], -1),
}


def plain(cell: str) -> str:
    """A label or id without what a spreadsheet or pandas did to it: `12.0` is `12`."""
    if cell.isdecimal():
        return cell
    if _SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(f"'{cell}' is a spreadsheet's error. Mend its formula.")
    if whole := _WHOLE_WITH_POINT.fullmatch(cell):
        return whole[1]
    if _EXPONENT.fullmatch(cell):
        value = Decimal(cell.replace(",", "."))
        if value >= _SHOWN_IN_FULL:
            raise ValueError(rounded_id(cell))
        return f"{value.normalize():f}"
    return cell


def rounded_id(cell: str) -> str:
    return (
        f"'{cell}' is a long id that a spreadsheet has rounded. "
        "Export the table again with this column formatted as text."
    )


def names_nobody(id: str) -> bool:
    return fold(id) in _NO_ID


def patient_id(cell: str) -> str | None:
    return None if names_nobody(cell) else ungrouped(plain(cell))


def ungrouped(id: str) -> str:
    """A numeric id without the marks that a spreadsheet puts between thousands, or the `.0` of pandas."""
    if whole := _WHOLE_WITH_POINT.fullmatch(id):
        return whole[1]
    return re.sub(r"\D", "", id) if _GROUPED.fullmatch(id) else id


def as_on_disk(ids: Collection[str], on_disk: Iterable[str]) -> dict[str, str]:
    """The names that numeric ids stand for, where only one can be meant.

    Spreadsheets turn `001234` into `1234` or `1,234`, and a folder of study 1234 is often `s1234`.
    """
    named = defaultdict(list)
    for name in on_disk:
        if numbered := _NUMBERED_NAME.fullmatch(name):
            named[numbered[1]].append(name)
    meant = {id: named.get(ungrouped(id).lstrip("0") or "0", []) for id in ids if id}
    return {id: names[0] for id, names in meant.items() if len(names) == 1 and names[0] not in ids}


def years(cell: str) -> str:
    """An age such as `58`, `058Y` or `6 months` in years. Other text, such as a band, stays as it is."""
    if not (age := _AGE.fullmatch(fold(cell))):
        return "" if is_blank(cell) else cell
    value = float(age[1].replace(",", ".")) / _IN_A_YEAR[age[2]]
    return f"{round(value, 2):g}" if value <= _OLDEST else ""


def is_missing(cell: str) -> bool:
    """How R, pandas and databases write that a value is not known."""
    return fold(cell) in _MISSING


def is_blank(cell: str) -> bool:
    return fold(cell) in _NO_VALUE


def tick(cell: str) -> int | None:
    """1, 0 or -1 (uncertain) from a finding's column, and None for a blank."""
    if not cell or is_missing(cell):
        return None
    text = fold(cell).replace("\N{MINUS SIGN}", "-").rstrip(".")
    if text in _TICKS:
        return _TICKS[text]
    try:
        return {1.0: 1, 0.0: 0, -1.0: -1}[float(text.replace(",", "."))]
    except ValueError, KeyError:
        raise ValueError(f"'{cell}' is not 1, 0, -1 (uncertain), yes, no or blank.") from None


def are_ticks(column: Iterable[str]) -> bool:
    """Whether a column could mark a finding."""
    try:
        return bool({tick(cell) for cell in set(column)} - {None})
    except ValueError:
        return False


def decimal_marks(column: Iterable[str]) -> set[str]:
    """The marks that some cell clearly uses for decimals."""
    clear = (cell for cell in set(column) if not _THOUSANDS_OR_DECIMALS.fullmatch(cell))
    return {mark[1] for cell in clear if (mark := re.search(r"([.,])\d+(e[+-]?\d+)?$", fold(cell)))}


def number(cell: str, marks: Set[str] = frozenset()) -> float:
    """A number with a decimal point or comma. `1.200` is clear only if `marks` is just its own mark."""
    text = re.sub(r"\s", "", fold(cell))
    if (unclear := _THOUSANDS_OR_DECIMALS.fullmatch(text)) and marks != {unclear[1]}:
        raise ValueError(f"'{cell}' may have thousands or decimals. Write it with no mark for thousands.")
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.rindex), "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"'{cell}' is not a number.")
    return value
