"""Which references a run calls for, and the BibTeX of those that were cited."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from zoo.harness.records import Row
from zoo.registry.references import Reference, read_bibtex

_PRINTED = (
    *("author", "editor", "key", "title", "journal", "booktitle", "series", "volume", "number", "pages"),
    *("publisher", "institution", "organization", "school", "howpublished", "year", "doi", "url", "note"),
    *("eprint", "archiveprefix"),
)
"""A reference manager's other fields may name its user's files."""


class Citations:
    r"""Each `of_` method returns `~\cite{...}`, or "" if nothing is known."""

    def __init__(self, references: Iterable[Reference]) -> None:
        self._own = list(read_bibtex(Path(__file__).with_name("references.bib")))
        self._known, self._cited = list(references), dict[str, Reference]()

    def of_row(self, row: Row) -> str:
        backbone = str(row.settings.get("backbone", "")).rpartition("/")[2]
        names = [name for name in (row.method, row.family, backbone) if name]

        def applies(reference: Reference) -> bool:
            if not reference.fields.keys() & {"methods", "layouts"}:
                return reference.plugin == row.plugin
            return _matches(reference, "methods", names)

        return self._cite(self._known, applies)

    def of_layouts(self, *layouts: str) -> str:
        return self._cite(self._known, lambda reference: _matches(reference, "layouts", layouts))

    def of_our_own(self, key: str) -> str:
        return self._cite(self._own, lambda reference: reference.key == key)

    def bibtex(self) -> str:
        return "\n".join(_entry(key, reference) for key, reference in self._cited.items())

    def _cite(self, references: Iterable[Reference], applies: Callable[[Reference], bool]) -> str:
        keys = dict.fromkeys(map(self._key, filter(applies, references)))
        return rf"~\cite{{{','.join(keys)}}}" if keys else ""

    def _key(self, reference: Reference) -> str:
        """Two plugins may cite one paper, or give two papers one key. BibTeX ignores its case."""
        key = reference.key.lower()
        while self._cited.setdefault(key, reference).fields.get("title") != reference.fields.get("title"):
            key += "-2"
        return key


def _matches(reference: Reference, field: str, names: Iterable[str]) -> bool:
    patterns = [pattern.strip().lower() for pattern in reference.fields.get(field, "").split(",")]
    return any(fnmatchcase(name.lower(), pattern) for name in names for pattern in patterns if pattern)


def _entry(key: str, reference: Reference) -> str:
    fields = (f"  {name} = {{{value}}},\n" for name, value in reference.fields.items() if name in _PRINTED)
    return f"@{reference.kind}{{{key},\n{''.join(fields)}}}\n"
