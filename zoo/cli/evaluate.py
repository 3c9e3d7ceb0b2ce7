from typing import Annotated

import typer

import zoo
from zoo.cli import options as o
from zoo.cli.brief_help import Help, HelpAll
from zoo.cli.show import show_board


def evaluate(
    data: o.Data = None,
    models: Annotated[
        list[str] | None,
        o.option(
            None,
            "A model's folder or file, a Hugging Face id, or xrv:NAME.",
            "--model",
            "-m",
            metavar="MODEL",
        ),
    ] = None,
    out: o.Out = None,
    suite: o.SuiteFile = None,
    dry_run: o.DryRun = False,
    plugins: o.Plugins = None,
    layout: o.Layout = None,
    unit: o.Unit = None,
    views: o.Views = None,
    where: o.Where = None,
    labels: o.Labels = None,
    key: o.Key = None,
    columns: o.Columns = None,
    label_columns: o.LabelColumns = None,
    rename: o.Rename = None,
    classes: o.Classes = None,
    uncertain: o.Uncertain = None,
    label_from: o.LabelFrom = None,
    patient_from: o.PatientFrom = None,
    window: o.Window = None,
    skip_missing: o.SkipMissing = False,
    skip_unreadable: o.SkipUnreadable = False,
    limit: o.Limit = None,
    rank_by: o.RankBy = None,
    positive: o.Positive = None,
    against: o.Against = None,
    by: o.By = None,
    grid: o.Grid = None,
    device: o.Device = None,
    help: Help = False,
    help_all: HelpAll = False,
) -> None:
    """Score trained models on labelled data, and write a leaderboard. Trains only the controls."""
    if results := zoo.evaluate(**o.suite_keys(locals())):
        show_board(results)
        raise typer.Exit(0 if results.complete else 1)
