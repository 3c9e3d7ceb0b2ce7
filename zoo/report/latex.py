"""The board's tables for a paper."""

from collections.abc import Iterator, Sequence

from zoo.report.cells import Cell, Section, Table
from zoo.report.markdown import one_line

_REPLACEMENTS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "''",
        # After the line break that ends a row, these would be read as its options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "\N{EN DASH}": "--",
    }
)


def escape(text: str) -> str:
    return one_line(text).replace("--", "-\0-").translate(_REPLACEMENTS).replace("\0", "{}")


def as_latex(data: str, warnings: Sequence[str], sections: Sequence[Section]) -> str:
    """A float for each of the board's tables, but for detail that a paper leaves out."""
    lines = [r"% To \input in a UTF-8 document with \usepackage{booktabs,adjustbox}."]
    for section in sections:
        for index, table in enumerate(section.tables if section.in_paper else ()):
            title = f"{section.title}, on {data}"
            caption = [f"{title}, continued."] if index else [f"{title}.", *warnings, *section.text]
            lines += ["", *_float(table, " ".join([*caption, table.caption]).strip())]
    return "\n".join(lines) + "\n"


def _float(table: Table, caption: str) -> Iterator[str]:
    columns = ("l" * table.text_columns).ljust(len(table.header), "r")
    yield from (r"\begin{table*}", r"\centering", rf"\caption{{{escape(caption)}}}")
    yield from (r"\begin{adjustbox}{max width=\linewidth}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule")
    yield " & ".join(map(escape, table.header)) + r" \\"
    for rows in filter(None, (table.rows, table.controls)):
        yield r"\midrule"
        yield from (" & ".join(map(_cell, row)) + r" \\" for row in rows)
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}")


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.strong else escape(cell.text)
    return rf"{text} {{\scriptsize({escape(cell.detail)})}}" if cell.detail else text
