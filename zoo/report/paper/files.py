"""A run's tables, figures, methods, references and checklist, as files for a LaTeX paper."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from zoo.registry.references import Reference
from zoo.report.board import board_sections
from zoo.report.latex import FIT, NEEDS, escape, file_text, floats, lacks_a_font
from zoo.report.paper import claim, cohort, flow
from zoo.report.paper.choice import Choice
from zoo.report.paper.citations import Citations
from zoo.report.paper.methods import describe
from zoo.report.plots import figures, save, styled
from zoo.report.results import Results
from zoo.storage.files import write_text
from zoo.storage.names import printable

_PREAMBLE = r"""% pdflatex main && bibtex main && pdflatex main && pdflatex main
\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,url}
\graphicspath{{figures/}}
\sloppy
\renewcommand{\floatpagefraction}{0.8}
\begin{document}"""
_FIRST_SEED = {
    **dict.fromkeys(("roc", "precision-recall"), "Curves are the first seed's; areas are means over seeds."),
    **dict.fromkeys(("reliability", "net-benefit"), "Curves are the first seed's."),
}
_FLOATS_AT_ONCE = 12
"""LaTeX gives up when too many wait for a place."""


def write_paper(board: Results, choice: Choice, references: Iterable[Reference], folder: Path) -> None:
    results, cite = choice.applied(board), Citations(references)
    _warn_of_missing_fonts(results)
    tables = _tables(results, choice)
    pictures = dict(_figures(results, folder / "figures"))
    methods = describe(results, board, cite)
    labels = [*(f"tab:{name}" for name in tables), *(f"fig:{name}" for name in pictures)]
    checklist = list(claim.checklist(results, methods, cite, labels))
    inputs = {f"tables/{name}": text for name, text in tables.items()}
    inputs |= {f"figures/{name}": text for name, text in pictures.items()}
    for name, text in inputs.items():
        write_text(folder / f"{name}.tex", file_text([NEEDS, text]))
    write_text(folder / "methods.tex", file_text([methods.paragraph], also_for=cite.bibtex()))
    write_text(folder / "claim.tex", file_text(checklist, also_for=cite.bibtex()))
    write_text(folder / "chestzoo.bib", cite.bibtex())
    write_text(folder / "main.tex", file_text(_main(inputs)))


def _tables(results: Results, choice: Choice) -> dict[str, str]:
    sections = [
        replace(
            section,
            tables=[replace(each, header=list(map(choice.header, each.header))) for each in section.tables],
        )
        for section in (*cohort.cohort(results), *board_sections(results, choice.columns))
    ]
    return floats(results.run.truth.name, results.run.warnings, sections)


def _figures(results: Results, folder: Path) -> Iterator[tuple[str, str]]:
    """Writes each as a PDF, and yields its name and its float."""
    run, has_seeds = results.run, any(row.seeds > 1 for row in results.scored)
    with styled():
        save(flow.diagram(run), folder / "flow.pdf")
        yield "flow", _float("flow", " ".join([flow.caption(run), *run.warnings]))
        for name, title, figure in figures(results):
            if figure:
                save(figure, folder / f"{name}.pdf")
                seeds = [_FIRST_SEED[name]] if has_seeds and name in _FIRST_SEED else []
                caption = [f"{title}, on {run.truth.name}.", *seeds, *run.warnings]
                yield name, _float(name, " ".join(caption))


def _float(name: str, caption: str) -> str:
    lines = (r"\begin{figure*}[tbp]", r"\centering", FIT, rf"\includegraphics{{{name}.pdf}}" + "}}")
    return "\n".join([*lines, rf"\caption{{{escape(caption)}}}", rf"\label{{fig:{name}}}", r"\end{figure*}"])


def _warn_of_missing_fonts(results: Results) -> None:
    names = (results.run.truth.name, *results.classes, *(row.name for row in results.rows))
    if unprintable := ", ".join(filter(lacks_a_font, names)):
        message = f"pdflatex has no font for some letters of {unprintable}. Give other names with --name."
        logging.getLogger(__name__).warning(printable(message))


def _main(inputs: Mapping[str, str]) -> Iterator[str]:
    yield from (_PREAMBLE, r"\section*{Methods}", r"\input{methods}", "", r"\suppressfloats[t]")
    for number, name in enumerate(inputs, 1):
        yield rf"\input{{{name}}}"
        yield from [r"\clearpage"] * (number % _FLOATS_AT_ONCE == 0 or number == len(inputs))
    yield from ("", r"\section*{CLAIM 2024}", r"\input{claim}", "")
    yield from (r"\bibliographystyle{unsrt}", r"\bibliography{chestzoo}", r"\end{document}")
