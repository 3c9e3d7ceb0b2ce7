"""The one gate between a run's private side and its public files.

Reports are given only a run that has passed `Gate`, and a run's suite only passes as `public_suite`. So no
writer has a path, id or URL to leak. What they write reaches the run folder through `publishing`.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from zoo.contract.class_names import looks_like_id_or_free_text
from zoo.data.cache import FILE_PROPERTIES
from zoo.data.reading.words import name_key
from zoo.harness.records import GroundTruth, Origin, Row, Run, TrialResult
from zoo.harness.suite_file import WITHHELD, WITHHELD_FILE, withheld_values
from zoo.storage.files import make_private, move, write_text
from zoo.storage.names import digest, printable

PRIVATE_KEYS = (
    *("data", "sources", "external", "pool", "plugins", "labels"),
    *("where", "key", "columns", "patient_from", "label_from", "rename", "hold_out"),
)
"""The keys of a suite that hold paths, or the user's words for what is in their tables."""

PUBLISHED = Path("private", "published.json")
"""A hash of each public file as we wrote it. Format 1 has none."""
HIDDEN = "[withheld]"
_HUB_ID = re.compile(r"([\w-]{2,}:)*[\w-][\w.-]*/[\w.-]+(@[\w.-]+)?")
_PREFIXES = re.compile(r"^([\w-]{2,}:)*")
_SIGNED_URL = r"\w+://\S*[?@]\S*"
_PATH = r"(?<![\w:/.%])(?:~|\.\.|private|[A-Za-z]:)?[/\\][^\s/\\]+(?:[/\\][^\s)'\"]*)*"
_LOCATION = re.compile(f"{_SIGNED_URL}|{_PATH}")
_WORD = re.compile(r"[^\s'\"`(),;]*[^\s'\"`(),;.:]")
_USUAL_COLUMNS = (
    *FILE_PROPERTIES,
    *("age", "sex", "view", "source", "site", "hospital", "modality", "manufacturer", "scanner"),
)
_EDITABLE = (".md", ".toml", ".tex", ".csv", ".json")


def weights_in_words(source: str) -> str:
    """A hub id says where a model comes from. A file's name or a URL may say who has it, or hold a key."""
    if "://" in source:
        return "a URL"
    is_public = source in ("none", "default", "a file", "a URL") or _HUB_ID.fullmatch(source)
    return source if is_public else "a file"


def public_method(name: str) -> str:
    """`probe:hf:/a/folder` names a path."""
    prefix, colon, _ = name.partition(":")
    return f"{prefix}:{HIDDEN}" if colon and _is_location(name) else name


def public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Also for a tuning grid, whose values are tuples."""

    def public(key: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(public(key, each) for each in value)
        if key == "weights":
            return weights_in_words(value)
        return HIDDEN if _is_location(value) else value

    return {key: public(key, value) for key, value in settings.items()}


class Gate:
    """Makes a run's free text safe, whoever wrote it: a plugin, a reader, or an earlier release."""

    def __init__(self, truth: GroundTruth) -> None:
        self._truth = truth

    def run(self, run: Run) -> Run:
        """Its rows pass one by one, through `row`."""
        externals = tuple(replace(each, notes=self._texts(each.notes)) for each in run.externals)
        # A header is the user's own text, unless it is a usual one or they asked for its subgroups.
        public = {name_key(name) for name in (*_USUAL_COLUMNS, *run.options.by)}
        headers = [repr(name) for name in self._truth.columns if name_key(name) not in public]

        def safe(text: str) -> str:
            for header in headers:
                text = text.replace(header, "one that the audit names")
            return self._text(text)

        if intake := run.intake:
            set_aside = Counter[str]()
            for reason, count in intake.set_aside.items():
                set_aside[safe(reason)] += count
            intake = replace(intake, set_aside=set_aside, split_notes=tuple(map(safe, intake.split_notes)))
        said: dict[str, Any] = {
            key: tuple(map(safe, getattr(run, key))) for key in ("warnings", "findings", "notes")
        }
        return replace(run, externals=externals, intake=intake, **said)

    def row(self, row: Row) -> Row:
        source = str(row.settings.get("weights", "default"))
        return replace(
            row,
            method=row.family if row.pretrained and _is_location(row.method) else public_method(row.method),
            family=public_method(row.family),
            reason=self._text(re.sub(r" \(log: .*\)", "", row.reason)),
            weights=row.weights if source == "default" or "weights" in row.grid else weights_in_words(source),
            changes=public_settings(row.changes),
            settings=public_settings(row.settings),
            grid=public_settings(row.grid),
            trials=tuple(self._trial(trial, row.notes) for trial in row.trials),
            origin=Origin(seed=row.origin.seed, seeds=row.origin.seeds, in_script=row.origin.in_script),
        )

    def _trial(self, trial: TrialResult, notes: tuple[str, ...]) -> TrialResult:
        return replace(
            trial,
            method="",
            notes=self._texts((*trial.notes, *notes)),
            tuned=public_settings(trial.tuned),
            settings=public_settings(trial.settings),
            cost=trial.cost and replace(trial.cost, macs_failure=""),
        )

    def _texts(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(self._text, texts))

    def _text(self, text: str) -> str:
        text = _LOCATION.sub(lambda found: found[0] if self._is_in_a_name(found[0]) else HIDDEN, text)
        return _WORD.sub(lambda word: HIDDEN if self._identifies(word[0]) else word[0], text)

    def _is_in_a_name(self, text: str) -> bool:
        return any(text.rstrip(".,") in name for name in (self._truth.name, *self._truth.classes))

    def _identifies(self, word: str) -> bool:
        """A short number is more likely a count than the sample of that name."""
        could_be = any(map(str.isdigit, word)) and not (word.replace(".", "").isdigit() and len(word) < 7)
        return could_be and not self._is_in_a_name(word) and word in self._identifiers

    @cached_property
    def _identifiers(self) -> set[str]:
        ids = self._truth.ids.tolist()
        cells = {cell for column in self._truth.columns.values() for cell in set(column.tolist())}
        parts = {part for name in ids for part in name.split("/")}
        return {*ids, *parts, *filter(looks_like_id_or_free_text, cells)}


def public_suite(table: dict[str, Any], folder: Path) -> str:
    """The text of a run's suite.toml. What it leaves out goes into private/, where reading it finds that."""
    values = withheld_values(folder)

    def public(key: str, value: Any) -> Any:
        if key not in PRIVATE_KEYS and isinstance(value, dict):
            return {name: public(name, each) for name, each in value.items()}
        if key not in PRIVATE_KEYS and isinstance(value, list):
            return [public(key, each) for each in value]
        is_own_weights = key == "weights" and weights_in_words(value) != value
        if not (
            key in PRIVATE_KEYS or is_own_weights or (key not in ("note", "name") and _is_location(value))
        ):
            return value
        if value not in values:
            values.append(value)  # Only ever appended to, so that an earlier copy of the suite stays right.
        return f"{WITHHELD}{values.index(value)}"

    text = tomli_w.dumps(public("", table))
    write_text(folder / WITHHELD_FILE, json.dumps(values, indent=1))
    return text


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to write public files into; they then replace their namesakes in `folder`."""
    record, log = folder / PUBLISHED, logging.getLogger(__name__)
    is_run, written, drafted = record.parent.is_dir(), {}, set()
    with suppress(OSError, ValueError):
        written = json.loads(record.read_text("utf-8"))
    with TemporaryDirectory(prefix=".draft-", dir=record.parent if is_run else folder) as draft:
        yield Path(draft)
        for file in sorted(file for file in Path(draft).rglob("*") if file.is_file()):
            drafted.add(name := file.relative_to(draft).as_posix())
            (target := folder / name).parent.mkdir(parents=True, exist_ok=True)
            content = digest(file.read_bytes()) if file.suffix in _EDITABLE else ""
            try:
                if is_run and content and (kept := _set_aside_if_edited(folder, name, content, written)):
                    log.warning(
                        printable(f"{target} may hold your edits, so that version is kept as {kept}.")
                    )
                move(file, target)
                written[name] = content
            except PermissionError:  # Windows, while Excel has the file open.
                log.warning(printable(f"{target} is in use or read-only, and so is out of date. {_LATER}"))
    if any(name.startswith("plots/") for name in drafted):
        for name in {name for name in written if name.startswith("plots/")} - drafted:
            (folder / name).unlink(missing_ok=True)  # Of a row that has gone.
    if is_run:
        write_text(record, json.dumps(written))


_LATER = "Close it; `zoo leaderboard` writes it again."


def _set_aside_if_edited(folder: Path, name: str, new: str, written: Mapping[str, str]) -> Path | None:
    file = folder / name
    # Format 1 kept no record of what it wrote, so the two files that people write in are taken as edited.
    if not file.is_file() or (name not in written and file.name not in ("suite.toml", "README.md")):
        return None
    if (held := digest(file.read_bytes())) in (written.get(name), new):
        return None
    kept = make_private(folder / "private" / "edited") / f"{held[:6]}-{file.name}"
    move(file, kept)
    return kept


def _is_location(value: object) -> bool:
    """Also after a prefix, as in `hf:./folder`. Other text with a slash is a setting that models need."""
    if not isinstance(value, str) or not (place := _PREFIXES.sub("", value)):
        return False
    exists = bool(re.search(r"[/\\]", place)) and Path(place).exists()
    return "://" in value or bool(re.match(r"(~|\.\.?|[A-Za-z]:)?[/\\]", place)) or exists
