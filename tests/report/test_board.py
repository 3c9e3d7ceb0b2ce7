import json
import re
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from tests.report.made_up import MARKER, make_roles, make_row, make_run, make_truth
from zoo.harness.records import BoardOptions, External, Row, Run
from zoo.report import latex
from zoo.report.board import write_board
from zoo.report.markdown import escape
from zoo.report.plots.summaries import crowds
from zoo.report.results import score_run
from zoo.report.terminal import summary_table
from zoo.storage.csv_text import read_csv

AWKWARD = ("a|b", "<script>x</script>", "../up", "=1+1", "Épanchement", r"$\bad{$", "_[red]x[/blue]*")
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def page(run, folder):
    write_board(score_run(run), folder, plots=False)
    return (folder / "leaderboard.md").read_text(encoding="utf-8")


def printed(results):
    console = Console(width=80)
    with console.capture() as capture:
        console.print(summary_table(results))
    return capture.get()


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A board with every section, and awkward text wherever a user's text can go."""
    truth = make_truth(AWKWARD, 400, name=AWKWARD[1])
    externals = (External(make_truth(AWKWARD, 60, name=AWKWARD[0]), AWKWARD[:3], AWKWARD),)
    roles, outputs = make_roles(truth), ("scores", "decisions", "heatmaps")
    rows = [make_row(name, truth, roles, 2, 1, externals, outputs, weights=name) for name in AWKWARD]
    rows += [make_row("control-border", truth, roles, control=True), Row("bad", "bad", "failed", AWKWARD[1])]
    options = BoardOptions(against=AWKWARD[1], by=("sex", "who"))
    words = {"warnings": AWKWARD, "findings": AWKWARD, "notes": AWKWARD, "credit": AWKWARD[1]}
    run = Run(truth, roles, tuple(rows), options, externals, command="zoo bench '```'", **words)
    return write_board(score_run(run), tmp_path_factory.mktemp("board"), latex=True)


def test_every_plot_is_drawn_and_linked(full):
    linked = re.findall(r"\]\(plots/(.*)\)", (full.folder / "leaderboard.md").read_text(encoding="utf-8"))
    assert sorted(linked) == sorted(path.name for path in (full.folder / "plots").iterdir())
    assert len(linked) == 8


def test_no_id_is_published_even_by_an_id_column(full):
    files = [path for path in full.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if MARKER.encode() in path.read_bytes()]
    assert MARKER not in printed(full) + repr(full) + repr(full.rows)


def test_an_id_column_is_not_named_when_patients_are_unknown(tmp_path):
    truth = make_truth(samples=600)
    columns = {"subject": truth.ids[truth.groups // 100 * 200]}
    truth = replace(truth, columns=columns, groups=truth.groups * 2 + (truth.ids.argsort() % 2))
    assert MARKER not in page(
        make_run(truth, has_patients=False, options=BoardOptions(by=("subject",))), tmp_path
    )


def test_results_json_has_the_fixed_format(full):
    document = json.loads(
        (full.folder / "results.json").read_text(encoding="utf-8"), parse_constant=pytest.fail
    )
    assert (document["format"], document["classes"]) == (1, list(AWKWARD))
    for row in document["rows"]:
        assert row.keys() >= {"name", "method", "status", "params", "macs", "seconds", "tied_with_best"}
        assert row["metrics"].keys() >= {"accuracy", "balanced_accuracy", "f1", "auroc", "aupr", "jaccard"}
        assert all(list(metric) == ["value", "low", "high"] for metric in row["metrics"].values())
        assert list(row["per_class"]) == list(AWKWARD)
    best, *_, failed = document["rows"]
    assert best["localisation"].keys() >= {"f1", "auroc", "aupr", "jaccard"}
    assert (
        best["metrics"]["auroc"]["low"] < best["metrics"]["auroc"]["value"] < best["metrics"]["auroc"]["high"]
    )
    assert (failed["status"], failed["localisation"], failed["metrics"]["f1"]["value"]) == (
        "failed",
        None,
        None,
    )


def test_names_round_trip_through_csv_and_start_no_formula(full):
    rows, frame = read_csv(full.folder / "results.csv"), full.to_pandas()
    assert [row["name"] for row in rows] == frame["name"].tolist() == [row.name for row in full.rows]
    assert float(rows[0]["auroc"]) == frame["auroc"][0] == full.rows[0].metrics["auroc"].value
    assert not re.search(
        r"(^|,)\"?=", (full.folder / "results.csv").read_text(encoding="utf-8"), re.MULTILINE
    )


def test_names_stay_text_in_markdown(full):
    rendered = MARKDOWN.render((full.folder / "leaderboard.md").read_text(encoding="utf-8"))
    assert "<script" not in rendered
    for name in AWKWARD:
        assert f"<td>{name.replace('<', '&lt;').replace('>', '&gt;')}</td>" in rendered


@pytest.mark.parametrize(
    "text",
    [*AWKWARD, "# a", "a #", "- a", "---", "1. a", "`a`", "~~a~~", "![a](b)", "&amp;", "a\\", "__a__", "> a"],
)
def test_escape_gives_back_the_text(text):
    for source in (escape(text), f"## {escape(text)}"):
        _, inline, _ = MARKDOWN.parse(source)
        assert [(child.type, child.content) for child in inline.children] == [("text", text)]


def test_names_stay_text_in_latex(full):
    assert latex.escape(r"a|b_1 & 5% $\x{}$") == r"a\textbar{}b\_1 \& 5\% \$\textbackslash{}x\{\}\$"
    text = (full.folder / "leaderboard.tex").read_text(encoding="utf-8")
    assert "Épanchement" in text
    assert not re.search(r"(?<!\\)[<>|_$#]|\\bad", text.replace(r"$\pm$", "").replace(latex.FIT, ""))
    for columns, body in re.findall(r"\\begin\{tabular\}\{(\w+)\}(.*?)\\end\{tabular\}", text, re.DOTALL):
        assert {line.count(" & ") + 1 for line in body.splitlines() if line.endswith(r"\\")} == {len(columns)}


def test_names_stay_text_in_the_terminal(full):
    assert all(name in printed(full) for name in AWKWARD)


def test_warnings_and_findings_come_first_and_controls_apart(tmp_path):
    run = make_run(
        skills={"control-border": 2.0, "net": 0.5}, warnings=("Synthetic.",), findings=("No ids.",)
    )
    text = page(run, tmp_path)
    marks = (
        "Synthetic.",
        "border alone",
        "No ids.",
        "| net<br><sub>leader; not above",
        "*Controls*",
        "| control-",
    )
    assert sorted(marks, key=text.index) == list(marks)
    assert "compares trained models, not methods" in text
    assert "plots/" not in text


def test_the_board_states_seeds_tuning_submissions_and_the_positive_class(tmp_path):
    truth = make_truth(("Normal", "TB"))
    roles = make_roles(truth, folds=2)
    tuned = make_row("tuned", truth, roles, seeds=3, grid={"lr": (0.1, 0.01), "epochs": (1, 2, 3)})
    trials = tuple(replace(trial, tuned={"lr": 0.1, "epochs": trial.fold}) for trial in tuned.trials)
    rows = (replace(tuned, trials=trials), make_row("theirs", truth, roles, submitted=True))
    text = page(Run(truth, roles, rows, BoardOptions(against="later")), tmp_path)
    assert "| fold 1: lr=0.1, epochs=1; fold 2: lr=0.1, epochs=2 | AU-ROC | 6 |" in text
    assert "means over 3 seeds" in text
    assert "not a method: theirs." in text
    assert "theirs<br><sub>submitted" in text
    assert "The positive class is TB." in text
    assert "no single row later" in text


def test_sixteen_labels_fit_the_page(tmp_path):
    text = page(make_run(make_truth([f"Finding {n}" for n in range(16)], multilabel=True)), tmp_path)
    assert max(line.count(" | ") + 1 for line in text.splitlines()) == 10
    assert all(f"| Finding {n} (" in text for n in range(16))


@pytest.mark.parametrize("rows", [(), (Row("net", "net", "failed", "Out of memory."),)])
def test_a_board_with_no_scores_is_written_and_drops_old_plots(tmp_path, rows):
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots" / "roc.png").touch()
    run = replace(make_run(), rows=rows, options=BoardOptions(by=("sex",)))
    results = write_board(score_run(run), tmp_path, latex=True)
    assert results.leader is None
    assert not list((tmp_path / "plots").iterdir())
    assert ("Out of memory." in printed(results)) == bool(rows)


@pytest.mark.parametrize(
    ("other", "remarks"), [("timm/resnet18.a1_in1k", 1), ("none", 0), ("plugin's own", 0)]
)
def test_a_row_from_scratch_is_marked_beside_pretrained_ones(tmp_path, other, remarks):
    run = make_run(skills={"bare": 1.0, "other": 2.0})
    rows = tuple(replace(row, weights="none" if row.name == "bare" else other) for row in run.rows)
    assert page(replace(run, rows=rows), tmp_path).count("not pretrained") == remarks


def test_marks_that_overlap_share_a_label():
    assert crowds(np.array([[1, 1], [3, 1], [1, 0.9], [1.05, 0.8], [1, 2]])) == [[0, 2, 3], [1], [4]]
