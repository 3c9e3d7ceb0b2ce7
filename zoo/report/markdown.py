"""Markdown in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_SPECIAL = re.compile(
    r"[&<>\\`*\[\]|~$]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Inside a word it starts no emphasis, so `vgg11_bn` can stay as it is.
    r"|^[-+](?![\d.])|^=|^#(?=.)|#$"  # Lists, rules and headings.
    r"|:(?=\w+:)"  # GitHub's emoji.
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def one_line(text: object) -> str:
    """With each run of spaces, line breaks and control characters as one space."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(text)).strip()


def escape(text: object) -> str:
    """Text for a cell, a heading or a paragraph."""
    escaped = _SPECIAL.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), one_line(text))
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str = "") -> str:
    """Cells are Markdown: `escape` a user's text first. `align` has `l` or `r` for the first columns."""
    rule = ["---:" if side == "r" else "---" for side in align.ljust(len(header), align[-1:] or "l")]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (header, rule[: len(header)], *rows))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def code_block(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"
