"""Options that several commands share, and their way into a suite's keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from zoo.contract.errors import InputError

READING, SPLIT, METHODS, BOARD, WHERE = "Reading data", "Split", "Methods", "Board", "Where it runs"


def option(panel: str | None, help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


Data = Annotated[
    Path | None, typer.Argument(help="A folder or archive of images, or a manifest.", show_default=False)
]
Out = Annotated[Path | None, option(None, "The run folder. Default: runs/DATA-HASH.", metavar="DIR")]
SuiteFile = Annotated[
    Path | None, option(None, "A TOML file of these options; options override it.", metavar="FILE")
]
Plugins = Annotated[list[Path] | None, option(METHODS, "A loose plugin file.", "--plugin", metavar="FILE.py")]
Methods = Annotated[
    list[str] | None,
    option(METHODS, "A method, or `all`. Default: one of each family.", "--method", "-m", metavar="NAME"),
]
DryRun = Annotated[bool, option(None, "Stop after the plan.", "--dry-run")]
Json = Annotated[bool, option(None, "Print JSON.", "--json")]
Device = Annotated[str | None, option(WHERE, "auto (default), cpu, cuda, cuda:N or mps.", metavar="D")]

Layout = Annotated[str | None, option(READING, "Force a layout; `zoo list` names them.", metavar="NAME")]
Unit = Annotated[
    str | None,
    option(READING, "Whether a sub-folder is one scan or a group of images.", metavar="scan|image"),
]
Views = Annotated[str | None, option(READING, "`all` keeps lateral views.", metavar="frontal|all")]
Where = Annotated[
    list[str] | None, option(READING, "Keep only the samples that match.", metavar="COLUMN=VALUE")
]
Labels = Annotated[Path | None, option(READING, "A label table for the folder's files.", metavar="TABLE")]
Key = Annotated[
    str | None, option(READING, "Join the table on a DICOM tag, `stem` or `folder`.", metavar="COLUMN=FIELD")
]
Columns = Annotated[
    list[str] | None,
    option(
        READING,
        "A column's name, as in label=Diagnosis; split= ignores one.",
        "--column",
        metavar="OURS=THEIRS",
    ),
]
LabelColumns = Annotated[str | None, option(READING, "One column for each finding.", metavar="A,B")]
Rename = Annotated[
    list[str] | None, option(READING, "Rename a class; two with one name become one.", metavar="OLD=NEW")
]
Classes = Annotated[str | None, option(READING, "Keep only these classes.", metavar="A,B")]
Uncertain = Annotated[
    str | None, option(READING, "What -1 means: ignore (default), positive or negative.", metavar="RULE")
]
LabelFrom = Annotated[str | None, option(READING, "Read the label from each path.", metavar="REGEX")]
PatientFrom = Annotated[str | None, option(READING, "Read the patient from each path.", metavar="REGEX")]
Window = Annotated[
    str | None, option(READING, "The CT window: lung (default), another name, or LEVEL,WIDTH.", metavar="W")
]
SkipMissing = Annotated[bool, option(READING, "Go on without files that a table names.", "--skip-missing")]
SkipUnreadable = Annotated[
    bool, option(READING, "Go on without files that cannot be read.", "--skip-unreadable")
]
Limit = Annotated[
    int | None, option(READING, "A stratified sample of whole patients, for a quick look.", metavar="N")
]

Folds = Annotated[int | None, option(SPLIT, "Cross-validate. Default: hold out fold 1 of 5.", metavar="K")]
SplitSeed = Annotated[int | None, option(SPLIT, "Another split. Default: 0.", metavar="N")]
Resplit = Annotated[bool, option(SPLIT, "Ignore the split that the data comes with.", "--resplit")]

RankBy = Annotated[
    str | None,
    option(BOARD, "The metric that ranks, such as f1 or follows_lungs. Default: auroc.", metavar="METRIC"),
]
Positive = Annotated[str | None, option(BOARD, "The positive one of two classes.", metavar="CLASS")]
Threshold = Annotated[
    str | None,
    option(
        BOARD,
        "For two classes: youden (default), f1, sensitivity=N, specificity=N or a number.",
        metavar="RULE",
    ),
]
Against = Annotated[
    str | None, option(BOARD, "Test each row against this one, named beforehand.", metavar="METHOD")
]
By = Annotated[
    list[str] | None, option(BOARD, "Scores by subgroup, such as sex or source.", metavar="COLUMN")
]
Grid = Annotated[
    int | None, option(BOARD, "The grid that localisation is scored on. Default: 14.", metavar="N")
]

_PAIRS = {key: f"--{key}" for key in ("set", "tune", "where", "rename", "slurm")} | {"columns": "--column"}


def suite_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, in the form that a suite has them."""
    keys = {key: value for key, value in given.items() if value is not False and value not in (None, (), [])}
    for key in keys.keys() & _PAIRS.keys():
        keys[key] = _pairs(_PAIRS[key], keys[key])
    if "tune" in keys:
        keys["tune"] = {key: _items(values) for key, values in keys["tune"].items()}
    for key in keys.keys() & {"label_columns", "classes"}:
        keys[key] = _items(keys[key])
    return keys


def _pairs(name: str, texts: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = map(str.strip, text.partition("="))
        if not equals or not key:
            raise InputError(f"{name} takes NAME=VALUE, not '{text}'.")
        if pairs.setdefault(key, value) != value:
            raise InputError(f"{name} gives {key} twice: '{pairs[key]}' and '{value}'. Give it once.")
    return pairs


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
