"""Which column of a table means what."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from zoo.contract.errors import InputError, suggestion
from zoo.contract.samples import Source
from zoo.data.reading.tables import Table, read_table
from zoo.data.reading.words import name_key, role_of, words

_SYNONYMS = {
    "path": (
        "filepath",
        "imagepath",
        "imgpath",
        "file",
        "filename",
        "image",
        "imagefile",
        "imagename",
        "scan",
    ),
    "label": ("labels", "class", "classname", "diagnosis", "finding", "findings", "category", "target"),
    "patient": ("patientid", "patid", "pid", "patientno", "patientnumber", "subject", "subjectid", "mrn"),
    "split": ("set", "subset", "partition", "datasplit", "fold", "usage"),
    "mask": ("maskpath", "maskfile", "lesionmask", "infectionmask"),
    "x": (),
    "y": (),
    "width": ("w",),
    "height": ("h",),
    "xmin": ("x1",),
    "ymin": ("y1",),
    "xmax": ("x2",),
    "ymax": ("y2",),
    "view": ("viewposition", "projection"),
    "sex": ("gender", "patientsex", "patientgender"),
}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_BOXES = (_CORNERS, ("x", "y", "width", "height"), ("xmin", "ymin", "width", "height"))
_NAMES_A_PERSON = re.compile(
    r"(patients?|first|last|given|family|full|sur)?name|dob|.*(birth|accession|address|phone|email).*|.+uid|mrn"
)


@dataclass(frozen=True)
class Columns:
    """The table's own names for the columns that have a meaning."""

    key: str
    """It names the files."""
    label: str | None
    patient: str | None
    split: str | None
    mask: str | None
    box: tuple[str, ...]
    corners: bool
    others: Mapping[str, str]
    """A sample's column to the table's."""
    notes: tuple[str, ...]


def open_table(path: Path, source: Source, key: str | None = None) -> tuple[Table, Columns]:
    """Read a manifest, or a label table whose `key` column takes the place of `path`."""
    for ours in source.columns:
        if ours not in _SYNONYMS:
            raise InputError(f"--column {ours}=...: there is no such meaning. {suggestion(ours, _SYNONYMS)}")
    usual = [name for ours in ("path", "label", "patient", "split") for name in (ours, *_SYNONYMS[ours])]
    table = read_table(path, [*usual, *filter(None, [key, *source.columns.values(), *source.label_columns])])
    taken = {name_key(name) for name in (*source.columns.values(), *source.label_columns)}

    def find(ours: str) -> str | None:
        if ours in source.columns:  # An empty name switches the meaning off.
            return table.header[table.index(source.columns[ours])] if source.columns[ours] else None
        free = [own for own in table.header if name_key(own) not in taken]
        found = [own for own in free if name_key(own) == ours] or [
            own
            for own in free
            if name_key(own) in _SYNONYMS[ours]
            and (ours != "split" or all(map(role_of, set(table.column(own)))))
        ]
        if len(found) > 1 and ours not in ("view", "sex"):
            raise InputError(
                f"{path} has several columns that could be the {ours}: {', '.join(found)}. "
                f"Choose one with --column {ours}=NAME."
            )
        return found[0] if found else None

    def require(ours: str, alternative: str) -> str:
        if found := find(ours):
            return found
        raise InputError(
            f"{path} has no column '{ours}'; its columns are {', '.join(filter(None, table.header))}. "
            f"Name it with --column {ours}=NAME, or {alternative}."
        )

    key = key or require("path", "join the table to a folder with --labels TABLE --key COLUMN=FIELD")
    label = (
        None if source.label_columns else require("label", "give one for each finding with --label-columns")
    )
    patient, split, mask = find("patient"), find("split"), find("mask")
    sides = {ours: own for ours in {name for form in _BOXES for name in form} if (own := find(ours))}
    form = next((form for form in _BOXES if set(form) <= set(sides)), ())
    if not form and len(sides) > 2:
        raise InputError(
            f"{path} has only some columns of a box: {', '.join(sorted(sides.values()))}. "
            "A box is x,y,width,height or xmin,ymin,xmax,ymax."
        )
    box = tuple(sides[ours] for ours in form)
    used = {name_key(own) for own in (key, label, patient, split, mask, *box, *source.label_columns) if own}
    renamed = {own: ours for ours in ("view", "sex") if (own := find(ours))}
    others = {
        renamed.get(own, "_".join(words(own))): own
        for own in table.header
        if name_key(own) not in {"", *used}
        and table.header.count(own) == 1
        and not _NAMES_A_PERSON.fullmatch(name_key(own))
    }
    notes = tuple(
        f"The {ours} is the table's column '{'_'.join(words(own))}'."
        for ours, own in (("label", label), ("patient", patient), ("split", split))
        if own and not name_key(own).startswith(ours)
    )
    return table, Columns(key, label, patient, split, mask, box, form == _CORNERS, others, notes)
