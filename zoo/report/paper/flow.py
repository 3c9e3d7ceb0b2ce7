"""The flow diagram: what was found, what was left out and why, and where the rest went."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from zoo.contract.errors import counted
from zoo.harness.records import Run
from zoo.report.markdown import one_line
from zoo.report.paper import cohort
from zoo.report.plots.canvas import label

_WIDTH, _LINE, _GAP = 6.6, 0.16, 0.3
"""In inches, as are all places here."""
_LETTERS_AN_INCH = 14
_MOST_REASONS = 10


@dataclass(frozen=True)
class Step:
    """A box on the diagram's trunk, and the box of what leaves before the next."""

    stays: Sequence[str]
    leaves: Sequence[str] = ()


def steps(run: Run) -> list[Step]:
    everything, found = cohort.whole(run), []
    if run.intake and (reasons := run.intake.set_aside):
        ordered = sorted(reasons.items(), key=lambda pair: -pair[1])
        lines = [f"{count:,}: {reason}" for reason, count in ordered[:_MOST_REASONS]]
        if rest := sum(count for _, count in ordered[_MOST_REASONS:]):
            lines.append(f"{rest:,}: other reasons")
        total = sum(reasons.values())
        stays = [
            "Found",
            f"{len(everything.members) + total:,} {cohort.noun(run)}s, other files and table rows",
        ]
        found.append(Step(stays, [f"Left out: {total:,}", *lines]))
    leaves = []
    if (unused := cohort.roles(run).get("In no part")) and not run.is_evaluation:
        leaked = run.intake.leaked if run.intake else 0
        others = "a patient or a copy in held-out data, or a reduced training share"
        why = {
            "its patient, or a copy of it, is in a later part": leaked,
            others: len(unused.members) - leaked,
        }
        leaves = [f"In no part: {len(unused.members):,}", *(f"{n:,}: {text}" for text, n in why.items() if n)]
    return [
        *found,
        Step([f"Included: {label(run.truth.name)}", cohort.size_in_words(everything, run)], leaves),
    ]


def caption(run: Run) -> str:
    text = "What was left out, and how the rest was split."
    if len(run.roles) > 1 and not run.is_evaluation:
        text += f" The split is that of the first of {counted(len(run.roles), 'fold')}."
    if run.intake is None:
        return f"{text} This run has no record of what was left out before the first box."
    return text if run.intake.set_aside else f"{text} Nothing that was found was left out before the split."


def diagram(run: Run) -> Figure:
    figure = Figure()
    axes, trunk, top = figure.add_axes((0, 0, 1, 1)), 1.65, 0.05
    for number, step in enumerate(steps(run)):
        bottom = _box(axes, step.stays, 0.05, top, 3.2)
        top = bottom + _GAP
        if step.leaves:
            end = _box(axes, step.leaves, 2.9, bottom + _GAP / 2, _WIDTH - 2.95)
            _arrow(axes, (trunk, middle := (bottom + _GAP / 2 + end) / 2), (2.9, middle))
            top = end + _GAP / 2
        _arrow(axes, (trunk, bottom), (trunk, top), head=number < len(steps(run)) - 1)

    parts = {"Test": cohort.whole(run)} if run.is_evaluation else cohort.roles(run)
    parts.pop("In no part", None)
    width, bottom = min(_WIDTH / len(parts), 3.3), top
    for number, (title, part) in enumerate(parts.items()):
        middle = (number + 0.5) * width
        _arrow(axes, (trunk, top), (middle, top), head=False)
        _arrow(axes, (middle, top), (middle, top + _GAP))
        lines = [title, *cohort.size_in_words(part, run).split(" of ")]
        bottom = max(bottom, _box(axes, lines, number * width + 0.05, top + _GAP, width - 0.1))
    for name, part in cohort.externals(run).items():
        size = f"{len(part.members):,} of its {counted(len(part.truth.labels), 'readable sample')} scored"
        bottom = _box(axes, [f"External: {label(name)}", size], _WIDTH - 3.25, bottom + _GAP / 2, 3.2)
    figure.set_size_inches(_WIDTH, bottom + 0.05)
    axes.set(xlim=(0, _WIDTH), ylim=(bottom + 0.05, 0))
    axes.set_axis_off()
    return figure


def _box(axes: Axes, lines: Sequence[str], left: float, top: float, width: float) -> float:
    """The first line is its title. Returns its bottom."""
    letters, at = int((width - 0.2) * _LETTERS_AN_INCH), top + 0.08
    for number, line in enumerate(lines):
        for part in textwrap.wrap(one_line(line), letters, subsequent_indent="    "):
            axes.text(left + 0.1, at + 0.12, part, size=8.5, weight="normal" if number else "bold")
            at += _LINE
    axes.add_patch(Rectangle((left, top), width, at + 0.08 - top, fill=False, linewidth=0.8))
    return at + 0.08


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], head: bool = True) -> None:
    style = {"arrowstyle": "-|>" if head else "-", "color": "black", "lw": 0.8, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=style)
