"""The board in short, for the end of a run."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from zoo.report.cells import Cell, in_sentence, number
from zoo.report.markdown import one_line
from zoo.report.results import Results
from zoo.report.score_tables import ranking_table, seeds_sentence


def summary_table(results: Results) -> RenderableType:
    """The ranking, the rows that did not run, and the findings. It fits 80 columns."""
    rank_by = results.run.options.rank_by
    metrics = list(dict.fromkeys((rank_by, "accuracy", "auroc", "f1")))[:2]
    content = ranking_table(results, metrics)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, title in enumerate(content.header):
        table.add_column(title, justify="left" if index < content.text_columns else "right", overflow="fold")
    for row in content.rows:
        table.add_row(*_texts(row))
    table.add_section()
    for row in content.controls:
        table.add_row(*_texts(row), style="dim")
    lines = [f"Ranked by {in_sentence(rank_by)}, with its 95% interval. {seeds_sentence(results)}"]
    if weak := [row.name for row in results.rows if row.beats_controls is False]:
        lines.append(f"Not clearly better than {results.best_control}: {', '.join(weak)}.")
    if results.positive:
        lines.append(f"The positive class is {results.positive}.")
    if located := [(row.name, row.localisation["aupr"].value) for row in results.rows if row.localisation]:
        scores = ", ".join(f"{name} {number('aupr', value)}" for name, value in located)
        lines.append(f"Patch AU-PR: {scores}.")
    unscored = [f"{row.name} {row.status}: {row.record.reason}" for row in results.rows if row.status != "ok"]
    return Group(
        *([table, *(Text(one_line(line)) for line in lines)] if results.scored else []),
        *(Text(one_line(line), "red") for line in unscored),
        *(Text(one_line(line), "yellow") for line in (*results.run.warnings, *results.findings)),
    )


def _texts(row: Sequence[Cell]) -> list[Text]:
    """As `Text`, so that no name is read as rich's markup. Only the name and first score keep their detail."""
    texts = [Text(one_line(cell.text), "bold" if cell.strong else "") for cell in row]
    for index in (1, 3):
        if row[index].detail:
            texts[index].append(f" ({row[index].detail})", "dim")
    return texts
