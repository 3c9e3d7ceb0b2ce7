"""The labels in one cell: `a|b`, `a; b`, `['a', 'b']`, and `a, b` or `a b` where other cells tell."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from zoo.contract.class_names import is_negative
from zoo.data.reading.words import class_key, is_no_finding, names_a_finding

_LIST = re.compile(r"\[(.*)\]|\{([^:]*)\}|c?\((\s*[\"'].*)\)")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_MOST_WORDS_TO_DIVIDE = 40


@dataclass(frozen=True)
class LabelCells:
    labels: Mapping[str, tuple[str, ...]]
    """For each different cell."""
    kept_commas: int
    """How many labels hold a comma that was taken for part of a name."""
    unclear: tuple[str, ...]
    """The parts of a label that may as well be one class, such as `COVID Pneumonia`. Empty if none is."""


def is_list(cell: str) -> bool:
    return bool(_LIST.fullmatch(cell))


def divide(column: Iterable[str], rename: Mapping[str, str], classes: Iterable[str]) -> LabelCells:
    """A label that the user names stays whole, and one that is renamed to `a|b` becomes those."""
    said: dict[str, tuple[str, ...]] = {class_key(name): (name,) for name in (*classes, *rename)}
    said |= {class_key(old): tuple(_parts(new, r"\|")) for old, new in rename.items() if "|" in new}
    cells = {cell: _marked(cell, said) for cell in set(column)}
    # Within a list, or beside a `|`, commas and spaces belong to the names.
    closed = {name for cell, names in cells.items() if is_list(cell) or "|" in cell for name in names}
    names = {name for each in cells.values() for name in each}
    free = {name for name in names - closed if class_key(name) not in said}
    by_comma = _by_commas(names, free)
    names = {part for name in names for part in by_comma.get(name, [name])}
    by_space = {} if by_comma or any(len(each) > 1 for each in cells.values()) else _by_spaces(names, free)

    def final(name: str) -> Sequence[str]:
        given = said.get(class_key(name), ())
        return given if len(given) > 1 else by_comma.get(name) or by_space.get(name) or [name]

    combinations = {frozenset(map(class_key, parts)) for parts in by_space.values()}
    only_one = len(combinations) == 1 == len(by_space) and not min(by_space).replace(" ", "").isdecimal()
    return LabelCells(
        {cell: tuple(part for name in each for part in final(name)) for cell, each in cells.items()},
        sum("," in name for name in free - by_comma.keys()),
        tuple(by_space[min(by_space)]) if only_one else (),
    )


def _parts(text: str, separator: str) -> list[str]:
    return [part.strip() for part in re.split(separator, text) if part.strip()]


def _marked(cell: str, said: Collection[str]) -> list[str]:
    """Divide at the marks that can mean nothing else."""
    if class_key(cell) in said and "|" not in cell:
        return [cell]
    if not (written := _LIST.fullmatch(cell)):
        return _parts(cell, r"\|" if "|" in cell else ";")
    inside = next(group for group in written.groups() if group is not None).strip()
    if inside[:1] in "'\"":
        return [name for one, other in _QUOTED.findall(inside) if (name := (one or other).strip())]
    # NumPy writes `[0 3]`.
    return inside.split() if re.fullmatch(r"[\d\s]+", inside) else _parts(inside, "[,;]")


def _by_commas(names: Collection[str], free: Collection[str]) -> dict[str, list[str]]:
    """Commas divide if the parts of some label are labels themselves, unlike those of `Pneumonia, viral`."""
    divided = {name: _parts(name, ",") for name in free if "," in name and not re.fullmatch(r"\d+,0", name)}
    keys = set(map(class_key, names))
    sets = [frozenset(map(class_key, parts)) for parts in divided.values() if len(parts) > 1]
    in_two_orders = len(set(sets)) < len({tuple(map(class_key, p)) for p in divided.values() if len(p) > 1})
    are_labels = any(
        len(parts) > 1 and all(class_key(part) in keys or _is_disease(part) for part in parts)
        for parts in divided.values()
    )
    return divided if are_labels or in_two_orders else {}


def _is_disease(name: str) -> bool:
    return names_a_finding(name) and class_key(name) not in (
        "mild",
        "moderate",
        "severe",
        "positive",
        "negative",
    )


def _by_spaces(names: Collection[str], free: Collection[str]) -> dict[str, list[str]]:
    """Spaces divide if some label is made of others alone, unlike `Viral Pneumonia` beside `Pneumonia`."""
    keys = set(map(class_key, names))
    spaced = [
        name for name in free if 1 < len(name.split()) <= _MOST_WORDS_TO_DIVIDE and not is_no_finding(name)
    ]
    divided = {name: parts for name in spaced if len(parts := _known_runs(name.split(), keys)) > 1}
    is_sure = any(
        all(class_key(part) in keys and not (part.isalpha() and is_negative(part)) for part in parts)
        for parts in divided.values()
    )
    return divided if is_sure else {}


def _known_runs(words: Sequence[str], keys: Collection[str]) -> list[str]:
    """Cut out the shortest runs of words that are labels. The words between them stay together."""
    parts: list[str] = []
    unknown: list[str] = []
    at = 0
    while at < len(words):
        ends = range(at + 1, len(words) + (at > 0))
        if end := next((end for end in ends if class_key(" ".join(words[at:end])) in keys), None):
            parts += [" ".join(unknown), " ".join(words[at:end])]
            unknown, at = [], end
        else:
            unknown.append(words[at])
            at += 1
    return list(filter(None, [*parts, " ".join(unknown)]))
