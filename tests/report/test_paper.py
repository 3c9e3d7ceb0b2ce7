"""A paper's parts, from made-up predictions."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.report.made_up import make_run, make_truth
from zoo.harness.records import BoardOptions, External
from zoo.registry.references import plugin_references
from zoo.report import plots
from zoo.report.board import write_board
from zoo.report.page import as_html
from zoo.report.paper.choice import Choice
from zoo.report.paper.citations import Citations
from zoo.report.paper.cohort import cohort
from zoo.report.paper.files import write_paper
from zoo.report.paper.methods import describe
from zoo.report.plots import curves
from zoo.report.results import score_run
from zoo.report.score_tables import ranking

AWKWARD = (
    r"\input{x} 5% #1 & $_^~",
    "Épanchement Łódź β≥肺 Грипп 🙂",
    "<script>![a](//x.invalid/a)</script>",
)
SKILLS = {"best": 3.0, "good": 2.0, "weak": 0.3, "control-border": 1.0, "control-majority": 0.0}


@pytest.fixture(scope="module")
def board():
    truth = make_truth(("COVID", "Normal"), samples=100)
    return score_run(make_run(truth, SKILLS, options=BoardOptions(against="weak")))


def test_chosen_rows_keep_their_scores_the_reference_and_the_best_control(board):
    chosen = Choice(["good", "control-majority"], names={"good": "Ours"}).applied(board)
    assert [row.name for row in chosen.rows] == ["Ours", "weak", "control-border", "control-majority"]
    assert chosen["Ours"].metrics == board["good"].metrics
    assert "not shown or compared: 1 model." in describe(chosen, board, Citations([])).models


def test_new_class_names_do_not_change_which_is_positive(board):
    renamed = Choice(names={"COVID": "Other", "Normal": "Sick"}).applied(board)
    assert renamed.positive == "Other" and renamed["best"].metrics == board["best"].metrics


def test_the_ranking_has_the_chosen_columns_and_stresses_only_its_own_metric(board):
    (table,) = next(ranking(board, ["f1", "auroc", "params"])).tables
    assert table.header == ["", "Method", "Macro F1", "AU-ROC", "Params"]
    assert [cell.strong for cell in table.rows[0]] == [False, False, False, True, False]
    assert table.rows[0][-1].text == "11.2M"


def test_the_legend_has_each_area(board):
    trial = board["good"].record.trials[0].test
    area = roc_auc_score(board.run.truth.labels[trial.indices, 0], trial.prediction.scores[:, 0])
    legend = curves.roc(board).axes[0].get_legend()
    assert any(text.get_text().startswith(f"good: {area:.3f} (") for text in legend.get_texts())


def test_the_cohort_is_counted_by_split_and_small_groups_are_withheld():
    truth = make_truth(("COVID", "Normal"), samples=100)
    # Of the 50 patients, each fifth is tested, from 0, and each fifth validates, from 1.
    columns = {"age": (20 + truth.groups).astype(str), "sex": np.where(truth.groups < 45, "F", "M")}
    truth = replace(truth, labels=np.eye(2, dtype=np.int8)[(truth.groups >= 10) * 1], columns=columns)
    (table,) = next(cohort(score_run(make_run(truth)))).tables
    assert table.header == ["", "All", "Training", "Validation", "Test"]
    lines = {row[0].text: [cell.text for cell in row[1:]] for row in table.rows}
    assert lines["Images"] == ["100", "60", "20", "20"] and lines["Patients"] == ["50", "30", "10", "10"]
    assert lines["COVID, n (%)"] == ["20 (20.0)", "12 (20.0)", "4 (20.0)", "4 (20.0)"]
    assert lines["Age, median (quartiles)"][3] == "42 (30\N{EN DASH}55)"
    assert lines["Sex: female, n (%)"] == ["90 (90.0)", "54 (90.0)", "withheld", "withheld"]
    assert set(lines["Sex: male, n (%)"]) == {"withheld"}


def test_the_methods_say_what_each_row_did(board):
    loop = {"size": 96, "epochs": 3, "optimiser": "sgd", "lr": 0.1, "batch_size": 4, "checkpoint": "last"}
    changes = {
        "best": {"settings": loop, "weights": "timm/x", "grid": {"lr": (0.1, 0.2)}, "attempts": 3},
        "good": {"submitted": True},
    }
    rows = tuple(replace(row, **changes.get(row.name, {})) for row in board.run.rows)
    results = score_run(replace(board.run, rows=rows, has_patients=False))
    text = describe(results, results, Citations([])).paragraph
    for sentence in (
        "We used 100 images from made-up,",
        "60 for training, 20 for validation and 20 for test.",
        "a patient may be in two parts",
        "best trained for 3 epochs with SGD (learning rate (tuned), batches of 4).",
        "best chose lr from 0.1, 0.2 on each fold's validation data.",
        "best had 2 earlier versions scored on the test data.",
        "good came as predictions from another tool",
        "weak had no pretrained weights.",
        "Differences from weak have two-sided p-values",
    ):
        assert sentence in text


def test_the_page_holds_its_pictures_and_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "_PLOTS", {"intervals": plots._PLOTS["intervals"]})
    truth = make_truth(AWKWARD, samples=100, name=AWKWARD[2])
    write_board(score_run(make_run(truth, dict.fromkeys(AWKWARD, 1.0))), tmp_path)
    page = as_html(tmp_path / "leaderboard.md", truth.name)
    assert "<td>&lt;script&gt;![a](//x.invalid/a)&lt;/script&gt;" in page and "<script" not in page
    assert re.findall(r'(?:src|href)="(.{26})', page) == ["data:image/png;base64,iVBO"]


def run_in(folder, *words):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@pytest.mark.latex
@pytest.mark.skipif(not all(map(shutil.which, ("pdflatex", "bibtex"))), reason="needs pdflatex and bibtex")
def test_the_paper_compiles_with_awkward_names_and_every_reference(tmp_path, caplog):
    truth = make_truth(AWKWARD, samples=200, name=AWKWARD[1])
    abroad = External(make_truth(AWKWARD, samples=60, name=AWKWARD[0], seed=1), AWKWARD, layout="nih")
    options = BoardOptions(against=AWKWARD[0], by=("sex",))
    skills = {AWKWARD[0]: 2.0, AWKWARD[1]: 1.0, "control-border": 0.3}
    run = make_run(truth, skills, folds=2, externals=(abroad,), options=options, credit=AWKWARD[0])
    references = [replace(each, fields={**each.fields, "methods": "*"}) for each in plugin_references()]
    write_paper(score_run(run), Choice(names={"auroc": "AUC"}), references, paper := tmp_path / "paper")
    assert "pdflatex has no font" in caplog.text
    assert " & Method & AUC & " in (paper / "tables/ranking.tex").read_text("utf-8")
    assert re.findall(r"\\item\[(\d+)", (paper / "claim.tex").read_text("utf-8"))[-1] == "44"
    assert not any(
        b"/Image" in re.sub(rb"/Image[BCI]", b"", file.read_bytes()) for file in paper.rglob("*.pdf")
    )

    pdflatex = "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape"
    run_in(paper, *pdflatex, "-draftmode", "main")
    assert "Warning" not in run_in(paper, "bibtex", "main")
    run_in(paper, *pdflatex, "-draftmode", "main")
    assert not re.search("undefined|multiply", run_in(paper, *pdflatex, "main"))
    assert (paper / "main.bbl").read_text("utf-8").count(r"\bibitem") == len(references) + 1

    manual = (Path(__file__).parents[2] / "docs/paper.md").read_text("utf-8")
    (tmp_path / "mine.tex").write_text(re.search("```latex\n(.*?)```", manual, re.DOTALL)[1])
    assert "Output written on mine.pdf" in run_in(tmp_path, *pdflatex, "mine")
