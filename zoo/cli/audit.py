import zoo
from zoo.cli import options as o
from zoo.cli.brief_help import Help, HelpAll
from zoo.cli.show import show, show_explorer


def audit(
    data: o.Data = None,
    out: o.Out = None,
    suite: o.SuiteFile = None,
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
    folds: o.Folds = None,
    split_seed: o.SplitSeed = None,
    resplit: o.Resplit = False,
    help: Help = False,
    help_all: HelpAll = False,
) -> None:
    """Show what was read, and find leaks and shortcuts. Trains no network."""
    result = zoo.audit(**o.suite_keys(locals()))
    show(*(f"- {finding}" for finding in result.findings), *([] if result.findings else ["No findings."]))
    show(f"Audit: {result.report}", *([f"Split: {result.splits}"] if result.splits else []))
    if result.results:
        show_explorer(result.results)
