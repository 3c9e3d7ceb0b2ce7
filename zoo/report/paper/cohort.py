"""The cohort by split: counts and medians, none of which is a few people's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from zoo.contract.errors import counted
from zoo.contract.examples import UNKNOWN
from zoo.harness.records import GroundTruth, Run
from zoo.report.cells import MISSING, Cell, Section, Table
from zoo.report.results import Results
from zoo.report.score_tables import page_wide
from zoo.scoring.subgroups import FEWEST_PATIENTS, as_numbers, banded

_VALUES: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "sex": {"female": ("f", "female"), "male": ("m", "male")},
    "view": {"PA": ("pa",), "AP": ("ap",)},
}
"""In our words, so that a column that holds something else gives nothing away."""
_OLDEST = 120


@dataclass(frozen=True)
class Part:
    truth: GroundTruth
    members: np.ndarray
    """Indices."""

    @property
    def patients(self) -> int:
        return len(np.unique(self.truth.groups[self.members]))

    def where(self, holds: np.ndarray) -> Part:
        """`holds` has a value for each sample of the whole data set."""
        return Part(self.truth, self.members[holds[self.members]])


def whole(run: Run) -> Part:
    return Part(run.truth, np.arange(len(run.truth.labels)))


def noun(run: Run) -> str:
    return "scan" if run.scans else "image"


def size_in_words(part: Part, run: Run) -> str:
    """An external set's patient ids may be lacking, so only the run's own are counted."""
    patients = f" of {counted(part.patients, 'patient')}" * (
        run.knows_every_patient and part.truth is run.truth
    )
    return counted(len(part.members), noun(run)) + patients


def on_copies(run: Run) -> list[str]:
    """If the split kept copies together: the run's note on them, and what that does to counts."""
    notes = [note for note in run.notes if note.startswith("Pairs of exact or near copies")][:1]
    return notes + ["Patients who share a copy count as one."] * bool(notes and run.knows_every_patient)


def roles(run: Run) -> dict[str, Part]:
    """Of the first fold, without those that are empty."""
    titles = {"train": "Training", "val": "Validation", "test": "Test", "excluded": "In no part"}
    parts = {title: whole(run).where(run.roles[0] == role) for role, title in titles.items()}
    return {title: part for title, part in parts.items() if len(part.members)}


def externals(run: Run) -> dict[str, Part]:
    """The samples that were scored, which only the trials record."""
    scored = {name: part for row in run.rows for trial in row.trials for name, part in trial.external.items()}
    return {
        each.truth.name: Part(each.truth, scored[each.truth.name].indices)
        for each in run.externals
        if each.truth.name in scored
    }


def cohort(results: Results) -> Iterator[Section]:
    run, parts = results.run, {"All": whole(results.run)}
    if len(run.roles) == 1 and not run.is_evaluation:
        parts |= roles(run)
    elif not run.is_evaluation:
        parts |= {
            f"Test, fold {at}": whole(run).where(fold == "test") for at, fold in enumerate(run.roles, 1)
        }
    parts |= {f"External: {name}": part for name, part in externals(run).items()}
    columns = {title: dict(_lines(part, results)) for title, part in parts.items()}
    tables = [
        Table(
            ["", *titles],
            [
                [Cell(line), *(Cell(columns[at].get(line, MISSING)) for at in titles)]
                for line in columns["All"]
            ],
        )
        for titles in page_wide(list(parts))
    ]
    text = f"Counts and shares are of {noun(run)}s."
    text = " ".join([text, *on_copies(run)[1:]])
    if run.truth.multilabel:
        text += " A label's share is among those for which it is known."
    if any(line.startswith(("Sex", "View")) for line in columns["All"]):
        text += " Other and unknown values make up the rest."
    if any("withheld" in column.values() for column in columns.values()):
        text += f" What describes under {FEWEST_PATIENTS} patients is withheld."
    yield Section("Cohort", [text], tables)


def _lines(part: Part, results: Results) -> Iterator[tuple[str, str]]:
    run, truth = results.run, part.truth
    yield f"{noun(run).capitalize()}s", f"{len(part.members):,}"
    if run.knows_every_patient and truth is run.truth:
        yield "Patients", f"{part.patients:,}"
    for name, labels in zip(results.classes, truth.labels.T, strict=True):
        yield f"{name}, n (%)", _share(part.where(labels == 1), part.where(labels != UNKNOWN))
    if "age" in truth.columns and (ages := as_numbers(truth.columns["age"])) is not None:
        aged = part.where((ages >= 0) & (ages <= _OLDEST))
        text = "withheld" if len(aged.members) else MISSING
        if aged.patients >= FEWEST_PATIENTS:
            text = "{1:.0f} ({0:.0f}\N{EN DASH}{2:.0f})".format(
                *np.percentile(ages[aged.members], (25, 50, 75))
            )
        yield "Age, median (quartiles)", text
    for title, holds in _traits(truth, results).items():
        having = part.where(holds)
        yield f"{title}, n (%)", "withheld" if 0 < having.patients < FEWEST_PATIENTS else _share(having, part)


def _traits(truth: GroundTruth, results: Results) -> Mapping[str, np.ndarray]:
    """Sex and view, and the values of `--by` columns that the board found safe to name."""
    traits = {}
    for column in (name for name in _VALUES if name in truth.columns):
        cells = np.strings.lower(truth.columns[column])
        for value, spellings in _VALUES[column].items():
            traits[f"{column.capitalize()}: {value}"] = np.isin(cells, spellings)
    for column, groups in results.subgroups.items():
        if column in truth.columns and column not in _VALUES:
            cells = banded(column, truth.columns[column])
            traits |= {f"{column}: {group.name}": cells == group.name for group in groups}
    return {title: holds for title, holds in traits.items() if holds.any()}


def _share(some: Part, among: Part) -> str:
    count, total = len(some.members), len(among.members)
    return f"{count:,} ({100 * count / total:.1f})" if total else MISSING
