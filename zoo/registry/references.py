"""The BibTeX that lies beside plugins' source. Reading it runs none of their code."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from zoo.registry import hooks
from zoo.storage.names import printable

_ENTRY = re.compile(r"^[ \t]*@(?!comment|string|preamble)([a-z]+)\s*(?=\{)", re.IGNORECASE | re.MULTILINE)
_KEY = re.compile(r"\{\s*([\w:./+-]+)\s*", re.ASCII)
_FIELD = re.compile(r",\s*([\w-]+)\s*=\s*")
_UNBRACED = re.compile(r'"((?:\\.|[^"\\])*)"|(\w+)')


@dataclass(frozen=True)
class Reference:
    kind: str
    key: str
    fields: Mapping[str, str]
    """By lower-case name, in LaTeX."""
    plugin: str = ""
    """As a row names it."""


def plugin_references(files: Iterable[Path] = ()) -> list[Reference]:
    """From the `.bib` namesakes of loose `files`, then from each installed plugin's `references.bib`."""
    places = {file.with_suffix(".bib"): file.name for file in files}
    for point in sorted(entry_points(group=hooks.GROUP), key=lambda point: point.value):
        with suppress(ImportError, ValueError):
            if (spec := find_spec(point.module.partition(".")[0])) and spec.origin:
                source = Path(spec.origin)
                name = "references" if spec.submodule_search_locations else source.stem
                plugin = f"{point.dist.name} ({point.value})" if point.dist else point.value
                places[source.with_name(f"{name}.bib")] = plugin
    return [each for file, plugin in places.items() if file.is_file() for each in read_bibtex(file, plugin)]


def read_bibtex(file: Path, plugin: str = "") -> Iterator[Reference]:
    text = file.read_text("utf-8-sig", "replace")
    for start in _ENTRY.finditer(text):
        try:
            yield Reference(
                start[1].lower(), *_entry(text[start.end() : _closing(text, start.end())]), plugin
            )
        except ValueError:
            line = text.count("\n", 0, start.end()) + 1
            message = f"{file}, line {line}: this BibTeX entry cannot be read, and is left out."
            logging.getLogger(__name__).warning(printable(message))


def _entry(text: str) -> tuple[str, dict[str, str]]:
    if not (key := _KEY.match(text)):
        raise ValueError
    rest, fields = text[key.end() :], {}
    while field := _FIELD.match(rest):
        rest = rest[field.end() :]
        if plain := _UNBRACED.match(rest):
            value, end = plain[1] or plain[2] or "", plain.end()
        else:
            end = _closing(rest, 0)
            value = rest[1 : end - 1]
        fields[field[1].lower()], rest = " ".join(value.split()), rest[end:].lstrip()
    if rest.lstrip(",").strip() != "}":
        raise ValueError
    return key[1], fields


def _closing(text: str, opening: int) -> int:
    """The place after the brace that closes the one at `opening`."""
    depth = 0
    for brace in re.compile("[{}]").finditer(text, opening) if text.startswith("{", opening) else ():
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return brace.end()
    raise ValueError
