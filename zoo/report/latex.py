"""The board's tables in LaTeX, in which a user's text stays text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from zoo.report.cells import Cell, Section, Table
from zoo.report.markdown import one_line

NEEDS = r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,graphicx}."

_REPLACEMENTS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': "''",
        # After the line break that ends a row, these would be read as its options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "\N{EN DASH}": "--",
    }
)
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
"""Those that LaTeX's mathematics has."""
_SYMBOLS = {"≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "\N{MINUS SIGN}": "-"}
_LONGEST_LINE = 60
"""Letters in a cell, beyond which its column wraps instead of shrinking the table."""
FIT = (
    r"\resizebox*{!}{\ifdim\totalheight>0.8\textheight 0.8\textheight\else\totalheight\fi}{%"
    "\n"
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
)
"""Opens two boxes, which shrink what is in them to the page if they must."""


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", one_line(text))
    return re.sub(r"([-,])(?=\1)", "\\1\0", text).translate(_REPLACEMENTS).replace("\0", "{}")


def file_text(lines: Iterable[str], also_for: str = "") -> str:
    """pdflatex stops at a letter that it has no font for, so each gets a stand-in, used only then."""
    text = "\n".join(lines) + "\n"
    stand_ins = (
        rf"\expandafter\providecommand\csname u8:\detokenize{{{letter}}}\endcsname{{{_stand_in(letter)}}}%"
        for letter in sorted({*text, *also_for})
        if letter > "\xff"
    )
    return "".join(f"{line}\n" for line in stand_ins) + text


def lacks_a_font(text: str) -> bool:
    """Whether pdflatex will print some of its letters as code points."""
    return any(letter.isalpha() and letter > "\u017f" and "U+" in _stand_in(letter) for letter in text)


def without_advice(text: str) -> str:
    """Less the sentences that name an option of the command, which mean nothing to a paper's reader."""
    return " ".join(each for each in re.split(r"(?<=\.) ", text) if not re.search(r"(^| )--[a-z]", each))


def as_latex(data: str, warnings: Sequence[str], sections: Sequence[Section]) -> str:
    """leaderboard.tex: all the floats in one file."""
    return file_text([NEEDS, *(f"\n{text}" for text in floats(data, warnings, sections).values())])


def floats(data: str, warnings: Sequence[str], sections: Sequence[Section]) -> dict[str, str]:
    """A float for each table, but for detail that a paper leaves out. `NAME` has the label `tab:NAME`."""
    found: dict[str, str] = {}
    for section in sections:
        for index, table in enumerate(section.tables if section.in_paper else ()):
            name = stem = "-".join(re.findall("[a-z0-9]+", section.title.lower()))[:60]
            while name in found:
                name = f"{stem}-{1 + sum(other.startswith(stem) for other in found)}"
            title = f"{section.title}, on {data}{', continued' if index else ''}."
            caption = " ".join([title, *warnings, table.caption]).strip()
            notes = "" if index else without_advice(" ".join(section.text))
            found[name] = "\n".join(_float(table, name, caption, notes))
    return found


def _float(table: Table, name: str, caption: str, notes: str) -> Iterator[str]:
    yield from (r"\begin{table*}[tbp]", r"\centering\small", rf"\caption{{{escape(caption)}}}")
    yield from (
        rf"\label{{tab:{name}}}\smallskip",
        FIT,
        rf"\begin{{tabular}}{{{_columns(table)}}}",
        r"\toprule",
    )
    yield " & ".join(map(escape, table.header)) + r" \\"
    for rows in filter(None, (table.rows, table.controls)):
        yield r"\midrule"
        for row in rows:
            yield from _lines(row)
    yield from (r"\bottomrule", r"\end{tabular}}}")
    if notes:
        yield rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escape(notes)}}}"
    yield r"\end{table*}"


def _columns(table: Table) -> str:
    columns = list(("l" * table.text_columns).ljust(len(table.header), "r"))
    cells = [pair for row in (*table.rows, *table.controls) for pair in enumerate(row[: table.text_columns])]
    long = {at for at, cell in cells if max(len(cell.text), len(cell.detail)) > _LONGEST_LINE}
    for at in long:
        columns[at] = rf"p{{{0.6 / len(long):.2f}\linewidth}}"
    return "".join(columns)


def _lines(row: Sequence[Cell]) -> Iterator[str]:
    """Intervals and remarks go on a line of their own, which halves the table's width."""
    texts = " & ".join(
        rf"\textbf{{{escape(cell.text)}}}" if cell.strong else escape(cell.text) for cell in row
    )
    if any(cell.detail for cell in row):
        yield texts + r" \\[-2pt]"
        yield " & ".join(cell.detail and rf"\scriptsize({escape(cell.detail)})" for cell in row) + r" \\"
    else:
        yield texts + r" \\"


def _stand_in(letter: str) -> str:
    if letter in _GREEK:
        name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        return f"\\ensuremath{{\\{name.capitalize() if letter.isupper() else name}}}"
    if letter in _SYMBOLS:
        return rf"\ensuremath{{{_SYMBOLS[letter]}}}"
    plain = unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode()
    return escape(plain or f"[U+{ord(letter):04X}]")
