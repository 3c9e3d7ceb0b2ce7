"""Which column of a table means what: by the user's word, by its name, or by what it holds."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from zoo.contract.errors import InputError, listing, suggestion
from zoo.contract.samples import Source
from zoo.data.reading.advice import command
from zoo.data.reading.files.kinds import has_image_extension
from zoo.data.reading.tables import Table, cells, read_table
from zoo.data.reading.views import is_frontal, is_lateral
from zoo.data.reading.words import name_key, role_of, words

_SYNONYMS = {
    "path": "filepath imagepath imgpath file filename image imagefile imagename scan",
    "label": "labels class classname diagnosis finding findings category target",
    "patient": "patientid patid pid patientno patientnumber subject subjectid mrn",
    "split": "set subset partition datasplit fold usage",
    "mask": "maskpath maskfile lesionmask infectionmask",
    "lungs": "lungmask lungsmask lungmaskpath lungspath",
    "reader": "readerid radid radiologist radiologistid annotator annotatorid rater raterid",
    **{"x": "", "y": "", "width": "w", "height": "h"},
    **{"xmin": "x1", "ymin": "y1", "xmax": "x2", "ymax": "y2"},
    "view": "viewposition projection",
    "sex": "gender patientsex patientgender",
    "age": "patientage ageyears ageinyears",
    "study": "studyid studyuid studyinstanceuid accession accessionno accessionnumber",
}
MEANINGS = tuple(_SYNONYMS)
_KEPT = ("view", "sex", "age", "study")
"""These become a sample's columns. Where several fit, a wrong choice does no harm to labels or split."""
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_BOXES = (_CORNERS, ("x", "y", "width", "height"), ("xmin", "ymin", "width", "height"))
_NAMES_A_PERSON = re.compile(
    r"(patients?|first|last|given|family|full|sur)?name|dob|.*(birth|accession|address|phone|email).*|.+uid|mrn"
)
_NO_LABEL = re.compile(
    r"(.*(site|hospital|cent(re|er)|source|scanner|manufacturer|modality|format|size|width|height|url|date"
    r"|notes?|comments?|licen[cs]e|folder|dir)|fold|index|id|unnamed\d*|[wh]|rows|columns)"
)
_FLAG = re.compile(r"(?:is|in)(train|valid|val|test)")


class UnclearTable(InputError):
    """It is not known which column names the files, or which holds the labels."""


@dataclass(frozen=True)
class Columns:
    """The table's own names for the columns that have a meaning."""

    key: str
    """It names the files."""
    label: str | None = None
    findings: tuple[str, ...] = ()
    """A column for each, in place of `label`."""
    patient: str | None = None
    split: str | None = None
    mask: str | None = None
    lungs: str | None = None
    reader: str | None = None
    box: tuple[str, ...] = ()
    corners: bool = False
    others: Mapping[str, str] = field(default_factory=dict)
    """A sample's column to the table's."""
    spare: tuple[str, ...] = ()
    """Those of no known meaning, which could hold the labels."""
    notes: tuple[str, ...] = ()

    @property
    def has_labels(self) -> bool:
        return bool(self.label or self.findings)


def open_table(path: Path, source: Source, key: str | None = None) -> Table:
    for ours in source.columns:
        if ours not in _SYNONYMS:
            raise InputError(f"--column {ours}=...: there is no such meaning. {suggestion(ours, _SYNONYMS)}")
    usual = [name for ours in MEANINGS[:4] for name in (ours, *_SYNONYMS[ours].split())]
    return read_table(path, [*usual, *filter(None, [key, *source.columns.values(), *source.label_columns])])


def named_like(ours: str, table: Table, source: Source) -> list[str]:
    """The columns that the user, or else their names, give this meaning. An empty name switches it off."""
    if ours in source.columns:
        return [table.header[table.index(source.columns[ours])]] if source.columns[ours] else []
    taken = {name_key(name) for name in (*source.columns.values(), *source.label_columns)}
    free = {own: name_key(own) for own in table.header if name_key(own) not in taken}
    return [own for own in table.header if free.get(own) == ours] or [
        own for own in table.header if free.get(own) in _SYNONYMS[ours].split()
    ]


def is_private(column: str) -> bool:
    return bool(_NAMES_A_PERSON.fullmatch(name_key(column)))


def find_columns(table: Table, source: Source, key: str) -> Columns:
    """A table without labels is no fault here: see `unnamed_labels`."""
    unique = [own for own in table.header if own and table.header.count(own) == 1 and own != key]
    notes = []

    def find(ours: str, fits: Callable[[str], bool] | None = None, *, anywhere: bool = False) -> str | None:
        """A synonym counts only if its column `fits`. With `anywhere`, so does any other name."""
        found = named_like(ours, table, source)
        if ours in source.columns:
            return found[0] if found else None
        if fits and not (ours != "lungs" and found and name_key(found[0]) == ours):
            found = list(filter(fits, found))
        if len(found) > 1 and ours not in (*_KEPT, "reader"):
            ways = [command(source, columns={**source.columns, ours: own}) for own in dict.fromkeys(found)]
            raise UnclearTable(f"{table.path} has several columns that could be the {ours}:{listing(ways)}")
        if found and ours in MEANINGS[1:4] and not name_key(found[0]).startswith(ours):
            notes.append(f"The {ours} is the table's column '{'_'.join(words(found[0]))}'.")
        if not found and fits and anywhere:
            found = [own for own in unique if own not in claimed and fits(own)]
            if len(found) > 1 and ours == "split":
                ways = [command(source, columns={**source.columns, ours: own}) for own in (*found, "")]
                raise UnclearTable(f"{table.path} has several columns like a split:{listing(ways)}")
            if found:
                notes.append(f"By its cells, the {ours} is column {table.index(found[0]) + 1}.")
        return found[0] if found else None

    def some_cells(own: str) -> set[str]:
        at = table.header.index(own)
        return {row[at] for row in (*table.rows[:1000], *table.rows[:: 1 + len(table.rows) // 1000])} - {""}

    def has_repeats() -> bool:
        return bool(named_like("reader", table, source)) and len(set(table.column(key))) < len(table.rows)

    def holds_split(own: str) -> bool:
        is_synonym = name_key(own) in _SYNONYMS["split"].split()
        if not is_synonym and _FLAG.fullmatch(name_key(own)):
            return split_flag(table, own) is not None
        roles = set(map(role_of, some_cells(own)))
        return (
            None not in roles
            and (is_synonym or len(roles) > 1)
            and all(map(role_of, set(table.column(own)) - {""}))
        )

    def holds_views(own: str) -> bool:
        views = [is_frontal(cell) or is_lateral(cell) for cell in some_cells(own) if len(cell) < 30]
        return name_key(own) in _SYNONYMS["view"].split() or (
            any(map(is_frontal, some_cells(own)))
            and sum(views) > 0.6 * len(some_cells(own))
            and len(views) < 20
        )

    label = None if source.label_columns or source.label_from else find("label")
    claimed = {label, *(table.header[table.index(name)] for name in source.label_columns)}
    named = {
        "patient": find("patient"),
        "split": find("split", holds_split, anywhere=True),
        "mask": find("mask"),
        "lungs": find("lungs", lambda own: any(map(has_image_extension, some_cells(own)))),
        "reader": find("reader") if has_repeats() else None,
    }
    sides = {ours: own for ours in {name for form in _BOXES for name in form} if (own := find(ours))}
    form = next((form for form in _BOXES if set(form) <= set(sides)), ())
    if not form and len(sides) > 2:
        raise InputError(
            f"{table.path} has only some columns of a box: {', '.join(sorted(sides.values()))}. "
            "A box is x,y,width,height or xmin,ymin,xmax,ymax."
        )
    box = tuple(sides[ours] for ours in form)
    claimed |= {*named.values(), *box}
    kept = {
        ours: own
        for ours in _KEPT
        if (own := find(ours, holds_views if ours == "view" else None, anywhere=True))
    }
    renamed = {kept.get("sex"), *named_like("view", table, source)[:1]}
    left = [own for own in unique if own not in claimed and name_key(own) and not is_private(own)]
    others = {"_".join(words(own)): own for own in left if own not in renamed} | kept
    spare = tuple(own for own in left if own not in kept.values() and not _NO_LABEL.fullmatch(name_key(own)))
    return Columns(
        key,
        label,
        source.label_columns,
        **named,
        box=box,
        corners=form == _CORNERS,
        others=others,
        spare=spare,
        notes=tuple(notes),
    )


def split_flag(table: Table, own: str) -> tuple[str, str] | None:
    """The parts for no and yes in a column such as `is_test`. A mostly true `is_valid` is no split."""
    flag, column = _FLAG.fullmatch(name_key(own)), table.column(own)
    if not (flag and cells.are_ticks(column)):
        return None
    ticks = Counter(table.parse(own, cells.tick))
    if ticks.keys() != {0, 1}:
        return None
    if flag[1] == "train":
        return "test", "train"
    return ("train", flag[1]) if ticks[1] <= ticks[0] else None
