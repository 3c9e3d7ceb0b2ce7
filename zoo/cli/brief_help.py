"""For a command with many options: a `--help` that fits on one screen, and `--help-all`."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

COMMON = (
    *("methods", "models", "recipe", "set", "seeds", "folds", "limit", "labels", "classes", "positive"),
    *("external", "device", "out", "suite", "dry_run"),
)
"""By their parameters' names, in the order that they are shown."""


class BriefHelpCommand(TyperCommand):
    """Typer ends a usage error with "Try -h" only if it is told which option is the command's help."""

    def get_help_option(self, ctx: Any) -> Any:
        return next(each for each in self.params if each.name == "help")

    def get_params(self, ctx: Any) -> list[Any]:
        return self.params  # Typer would add that option a second time.


def _show_common(context: typer.Context, asked: bool) -> None:
    if not asked:
        return
    records = {each.name: each.get_help_record(context) for each in context.command.params}
    page = context.make_formatter()
    page.write_usage(context.command_path, " ".join(context.command.collect_usage_pieces(context)))
    page.write_text(context.command.help or "")
    page.write_paragraph()
    page.write_dl([record for name in ("data", *COMMON) if (record := records.get(name))])
    rest = (each for each in context.command.params if each.name not in COMMON)
    topics = dict.fromkeys(filter(None, (getattr(each, "rich_help_panel", None) for each in rest)))
    page.write_paragraph()
    page.write_text(f"--help-all has more on: {', '.join(topics).lower()}.")
    typer.echo(page.getvalue().rstrip())
    raise typer.Exit


def _show_all(context: typer.Context, asked: bool) -> None:
    if asked:
        typer.echo(context.get_help())
        raise typer.Exit


Help = Annotated[
    bool, typer.Option("--help", "-h", help="Show the common options.", callback=_show_common, is_eager=True)
]
HelpAll = Annotated[
    bool, typer.Option("--help-all", help="Show every option.", callback=_show_all, is_eager=True)
]
