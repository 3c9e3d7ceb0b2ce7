import sys
from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli import options as o
from zoo.cli.brief_help import Help, HelpAll
from zoo.cli.options import METHODS, WHERE, option
from zoo.cli.show import show, show_board
from zoo.storage.names import command_line


def bench(
    data: o.Data = None,
    out: o.Out = None,
    suite: o.SuiteFile = None,
    dry_run: o.DryRun = False,
    methods: o.Methods = None,
    recipe: Annotated[
        str | None, option(METHODS, "Ours (default), or each paper's own.", metavar="fast|paper")
    ] = None,
    set: Annotated[
        list[str] | None, option(METHODS, "Change a setting; METHOD.KEY for one method.", metavar="KEY=VALUE")
    ] = None,
    tune: Annotated[
        list[str] | None, option(METHODS, "Give every method the same grid.", metavar="KEY=V1,V2")
    ] = None,
    seed: Annotated[int | None, option(METHODS, "The first training seed. Default: 0.", metavar="N")] = None,
    seeds: Annotated[
        int | None, option(METHODS, "How many seeds to train with. Default: 1.", metavar="N")
    ] = None,
    plugins: o.Plugins = None,
    pool: Annotated[
        Path | None, option(METHODS, "Unlabelled images, for methods that use them.", metavar="DIR")
    ] = None,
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
    folds: o.Folds = None,
    split_seed: o.SplitSeed = None,
    resplit: o.Resplit = False,
    rank_by: o.RankBy = None,
    positive: o.Positive = None,
    against: o.Against = None,
    by: o.By = None,
    grid: o.Grid = None,
    threshold: o.Threshold = None,
    external: Annotated[
        list[Path] | None, option(o.BOARD, "Also score on another hospital's data.", metavar="DATA")
    ] = None,
    device: o.Device = None,
    on: Annotated[
        str | None,
        option(WHERE, "Workers (default), this process, or a cluster.", metavar="local|inline|slurm"),
    ] = None,
    slurm: Annotated[
        list[str] | None, option(WHERE, "Any sbatch option, as in partition=gpu.", metavar="KEY=VALUE")
    ] = None,
    slurm_setup: Annotated[
        list[str] | None, option(WHERE, "A shell line to run before each job.", metavar="LINE")
    ] = None,
    slurm_limit: Annotated[
        int | None, option(WHERE, "The most jobs at once. Default: 32.", metavar="N")
    ] = None,
    help: Help = False,
    help_all: HelpAll = False,
) -> None:
    """Train methods on shared splits and write a leaderboard. With no DATA, on generated phantoms."""
    results = zoo.bench(**o.suite_keys(locals()), command=_command_without_out())
    if results and results.folder:
        show_board(results)
        private = results.folder / "private"
        show(f"Audit: {private / 'audit.md'}", f"Heat maps and errors: {private / 'gallery.md'}")
        raise typer.Exit(0 if results.complete else 1)


def _command_without_out() -> str:
    """For the offer of a `--limit` run, which needs a folder of its own."""
    words = sys.argv[1:]
    kept = [word for before, word in zip(["", *words], words, strict=False) if before != "--out"]
    return command_line(
        ["zoo", *(word for word in kept if word.partition("=")[0] not in ("--out", "--dry-run"))]
    )
