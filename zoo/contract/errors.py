"""The two errors that get a short message instead of a traceback, and the phrases that messages share."""

import difflib
from collections.abc import Iterable, Sequence
from typing import SupportsInt


class InputError(Exception):
    """A user's mistake. The message names the file or option, and the mend."""


class ContractError(Exception):
    """A method broke the contract. The message names no sample, so a board may show it."""


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[object], most: int = 20) -> str:
    """Indented lines for a message, cut after `most`."""
    lines = [f"\n  {item}" for item in items[:most]]
    return "".join(lines) + (f"\n  ... and {len(items) - most:,} more" if len(items) > most else "")


def near_names(word: str, known: Iterable[str], most: int = 1) -> list[str]:
    by_lower_case = {name.lower(): name for name in sorted(known)}
    return [by_lower_case[each] for each in difflib.get_close_matches(word.lower(), by_lower_case, most)]


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = sorted(set(known))
    if nearest := near_names(word, names):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names) or 'nothing'}."
