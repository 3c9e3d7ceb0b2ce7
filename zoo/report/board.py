"""The public files of a run: leaderboard.md, results.csv, results.json, plots and leaderboard.tex."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.contract.errors import counted
from zoo.report import clinical_tables, map_tables, score_tables, study_tables
from zoo.report.cells import Cell, Section, Table
from zoo.report.export import flat_rows
from zoo.report.latex import as_latex
from zoo.report.markdown import bullets, code_block, escape, one_line, table
from zoo.report.results import Results
from zoo.storage.csv_text import write_csv
from zoo.storage.files import write_text

_SECTIONS = (
    study_tables.not_run,
    score_tables.verdicts,
    study_tables.against,
    score_tables.swap_test,
    score_tables.per_fold,
    score_tables.per_class,
    score_tables.curves,
    map_tables.localisation,
    study_tables.externals,
    clinical_tables.subgroups,
    clinical_tables.operating_points,
    clinical_tables.calibration,
    clinical_tables.net_benefit,
    study_tables.tuning,
    study_tables.recipes,
)


def board_sections(results: Results, columns: Sequence[str] = ()) -> list[Section]:
    """`columns` are the ranking's, if not the usual ones."""
    return [
        *score_tables.ranking(results, columns),
        *(each for build in _SECTIONS for each in build(results)),
    ]


def write_board(results: Results, folder: Path, *, plots: bool = True, latex: bool = False) -> Results:
    """Without `plots` the board links to none, and matplotlib is not imported."""
    sections = board_sections(results)
    rows = flat_rows(results.rows)
    write_text(folder / "results.json", results.to_json())
    write_csv(folder / "results.csv", list(rows[0]) if rows else ["name"], (row.values() for row in rows))
    captions = {}
    if plots:
        from zoo.report.plots import write_plots

        captions = write_plots(results, folder / "plots")
    write_text(folder / "leaderboard.md", "\n\n".join(_page(results, sections, captions)) + "\n")
    if latex or (folder / "leaderboard.tex").exists():  # An earlier table must not go stale.
        write_text(
            folder / "leaderboard.tex", as_latex(results.run.truth.name, results.run.warnings, sections)
        )
    return replace(results, folder=folder)


def _page(results: Results, sections: Sequence[Section], captions: Mapping[str, str]) -> Iterator[str]:
    run = results.run
    yield f"# Leaderboard: {escape(run.truth.name)}"
    yield from (f"> **{escape(warning)}**" for warning in run.warnings)
    if results.findings:
        yield bullets(map(escape, results.findings))
    yield escape(_test_set(results))
    for section in sections:
        yield from _section(section, captions)
    if run.notes or run.credit:
        yield "## Data"
        yield from [bullets(map(escape, run.notes))] if run.notes else []
        yield from [f"Credit: {escape(run.credit)}"] if run.credit else []
    if run.command:
        yield from ("## Repeat this run", code_block(run.command))


def _test_set(results: Results) -> str:
    run = results.run
    text = f"Tested on {counted(len(results.tested), 'scan' if run.scans else 'image')}"
    if run.has_patients:
        text += f" of {counted(len(np.unique(run.truth.groups[results.tested])), 'patient')}"
    if len(run.roles) > 1:
        text += (
            f"{', with the controls cross-validated' if run.is_evaluation else ','} in {len(run.roles)} folds"
        )
    elif (run.roles == "train").any():
        train, val = (np.count_nonzero(run.roles == role) for role in ("train", "val"))
        text += f", after training on {train:,} and validating on {val:,}"
    if results.positive:
        text += f". Classes: {' and '.join(results.classes)}. {score_tables.positive_sentence(results)}"
    else:
        kind = "Labels, any number to a sample" if run.truth.multilabel else "Classes"
        text += f". {kind}: {', '.join(results.classes)}."
    if (unit := run.options.score_by) != "sample":
        text += (
            f" Each {unit} is scored as one ({len(results.labels.values):,} in all), by its samples' mean "
            "score and the decision of at least half of them."
        )
    return text


def _section(section: Section, captions: Mapping[str, str]) -> Iterator[str]:
    body = [*map(_table, section.tables), *map(escape, section.text)]
    body += [f"![{escape(captions[name])}](plots/{name}.png)" for name in section.plots if name in captions]
    if body and section.folded:
        yield f"<details><summary>{html.escape(one_line(section.title))}</summary>"
        yield from (*body, "</details>")
    elif body:
        yield from (f"## {escape(section.title)}", *body)


def _table(content: Table) -> str:
    rows = [list(map(_cell, row)) for row in content.rows]
    if content.controls:
        rows.append(["*Controls*" if title == "Method" else "" for title in content.header[:2]])
        rows[-1] += [""] * (len(content.header) - 2)
        rows += [list(map(_cell, row)) for row in content.controls]
    text = table(list(map(escape, content.header)), rows, "l" * content.text_columns + "r")
    return f"{escape(content.caption)}\n\n{text}" if content.caption else text


def _cell(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.strong else escape(cell.text)
    return f"{text}<br><sub>{escape(cell.detail)}</sub>" if cell.detail else text
