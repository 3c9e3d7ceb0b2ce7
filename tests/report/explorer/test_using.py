"""The page's controls, on a run that is small enough to work out by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.report.made_up import make_run, make_truth
from zoo.contract.examples import Prediction
from zoo.contract.regions import RegionSet
from zoo.harness.records import GroundTruth, Row, Run, SplitPredictions, TrialResult
from zoo.report.explorer import write_explorer
from zoo.report.results import score_run

pytestmark = pytest.mark.browser

# The probability of covid. Cases a to d have it, and e to h do not.
RISKS = {
    "one": [0.9, 0.7, 0.4, 0.05, 0.85, 0.3, 0.2, 0.01],
    "two": [0.9, 0.3, 0.6, 0.10, 0.60, 0.3, 0.2, 0.10],
    "three": [0.9, 0.9, 0.9, 0.90, 0.70, 0.1, 0.1, 0.10],
}


def write(run):
    write_explorer(score_run(run), Path("run/private"))
    return "run"


def by_hand(ids="abcdefgh", classes=("covid", "normal"), name="by hand", column="ward", probabilities=True):
    labels = np.repeat(np.eye(2, dtype=np.int8), 4, axis=0)
    columns = {column: np.array([ids[0], "west"] * 4)}
    truth = GroundTruth(
        name, classes, False, np.array(list(ids)), np.arange(8), labels, RegionSet.unannotated(8), columns
    )

    def row(name, risks):
        scores = np.column_stack([risks, 1 - np.array(risks)])
        part = SplitPredictions(np.arange(8), Prediction(scores, probabilities, scores > 0.5))
        return Row(name, name, trials=(TrialResult(test=part),))

    return Run(truth, np.full((1, 8), "test"), tuple(row(*each) for each in RISKS.items()))


@pytest.fixture
def explorer(explore):
    return explore(write(by_hand())).choose(row="one")


def listed(explorer):
    return "".join(explorer.ids())


def test_filters_combine_and_clear(explorer):
    assert listed(explorer) == "decbfgah"  # Errors from the surest, and then the rest from the least sure.
    explorer.choose(order="as in the data")
    assert listed(explorer.choose(outcome="wrong")) == "cde"
    assert listed(explorer.choose(truth="covid")) == "cd"
    assert listed(explorer.choose(truth="any", outcome="any", rival="two")) == "bc"
    assert explorer.texts("#grid .remark") == ["against normal", "against covid"]
    explorer.choose(rival="no row").page.fill("[name=least]", "80")
    explorer.page.fill("[name=most]", "90")
    assert listed(explorer) == "aeg"
    explorer.page.click("text=Clear")
    explorer.page.wait_for_selector("text=8 of 8 images")
    explorer.page.fill("[name=search]", "WEST")
    assert listed(explorer) == "dbfh"


def test_a_cell_lists_its_cases_and_a_subgroup_narrows_the_matrix(explorer):
    assert explorer.matrix().tolist() == [[2, 2], [1, 3]]
    explorer.page.get_by_label("2 covid called normal").click()
    assert listed(explorer) == "dc"
    assert explorer.choose(column="ward", value="west").matrix().tolist() == [[1, 1], [0, 2]]
    assert explorer.text("#shown") == "1 of 4 images: covid called normal"
    explorer.page.get_by_label("1 covid called normal").click()
    assert listed(explorer) == "dbfh"


def test_the_threshold_moves_the_rates_and_the_cases(explorer):
    assert explorer.rates() == ["50.0%", "75.0%", "62.5%"]
    explorer.page.fill("#threshold", "0.4")
    assert explorer.rates() == ["75.0%", "75.0%", "75.0%"]
    assert listed(explorer.choose(outcome="wrong")) == "de"
    assert "not the board's" in explorer.text("#row-note")
    explorer.page.press("#slider", "Home")
    assert explorer.rates()[:2] == ["100.0%", "0.0%"]
    explorer.page.press("#slider", "End")
    assert explorer.rates()[:2] == ["0.0%", "100.0%"]
    explorer.page.click("#reset-threshold")
    assert explorer.rates() == ["50.0%", "75.0%", "62.5%"]


def test_confidence_in_other_scores_is_their_rank(explore):
    explorer = explore(write(by_hand(probabilities=False))).choose(row="one", order="as in the data")
    # It calls b, e and a covid, from the weakest to the strongest, and c, f, g, d and h normal.
    shown = [f"rank {share}%" for share in (100, 33, 20, 80, 67, 40, 60, 100)]
    assert explorer.texts(".confidence") == shown


def test_a_label_is_disputed_only_by_a_confident_majority(explorer):
    explorer.page.check("[value=disputed]")
    assert listed(explorer) == "d"  # All three are wrong about e, but only one is confident.
    assert explorer.texts(".remark") == ["2 of 3 dispute it"]
    assert [(line["id"], line["disputed_by"]) for line in explorer.exported()] == [("d", "2")]


def test_the_export_has_the_selection(explorer):
    lines = explorer.choose(outcome="wrong", truth="normal").exported()
    said = {f"predicted:{name}": "covid" for name in RISKS}
    assert lines == [
        {"id": "e", "truth": "normal", "p:covid": "0.85", "p:normal": "0.15", "ward": "a"} | said
    ]


def test_a_users_text_stays_text_in_the_page_and_in_a_spreadsheet(explore):
    markup = "</script><!--<b>$style</b>"
    ids = ["=1+1", "+1", "-1", "@a", "\tx", "'a", 'a,"b"\nc', markup]
    run = by_hand(ids, ("<i>ill</i>", "=well"), markup, "=<u>")
    explorer = explore(write(replace(run, rows=(replace(run.rows[0], name=markup),))))
    assert explorer.choose(order="as in the data").ids() == ids
    lines = explorer.exported()
    assert [line["id"] for line in lines] == [*(f"'{each}" for each in ids[:6]), *ids[6:]]
    assert (lines[0]["'=<u>"], lines[-1]["truth"]) == ("'=1+1", "'=well")
    explorer.page.locator(".card").last.click()
    assert explorer.text("#case-id") == explorer.text("h1") == markup
    assert explorer.page.locator("b, i, u").count() == 0


def test_the_page_may_open_no_connection(explorer):
    refused = """() => new Promise(resolve => {
        document.addEventListener("securitypolicyviolation", event => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("allowed"), () => {});
    })"""
    assert explorer.page.evaluate(refused) == "connect-src"
    explorer.page.goto("about:blank")
    explorer.faults.clear()


def test_the_keyboard_reaches_every_case(explore):
    explorer = explore(write(make_run(make_truth(samples=650)))).choose(order="as in the data")
    page, name = explorer.page, "PRIVATE7731-{}.png".format  # Samples 0, 1, 10, 11, 20 and so on are tested.

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.focus("#export")
    press("Tab", "ArrowRight", "Enter")
    assert explorer.text("#case-id") == name(1)
    press("ArrowRight", "Escape")
    page.wait_for_selector(f".card:focus:has-text('{name(10)}')")
    press("PageDown")
    assert (explorer.text("#page"), explorer.text(":focus .id")) == ("page 2 of 3", name(310))
    press("End", "Enter", "ArrowRight")
    assert (explorer.text("#case-place"), explorer.text("#case-id")) == ("130 of 130", name(641))


def test_a_run_with_no_finished_row_still_shows_its_cases(explore):
    explorer = explore(write(replace(by_hand(), rows=())))
    assert listed(explorer) == "abcdefgh"
    assert [line["truth"] for line in explorer.exported()] == ["covid"] * 4 + ["normal"] * 4
    explorer.page.click(".card")
    assert explorer.text("#case-id") == "a"
    assert "No pictures are stored" in explorer.text("#counted")
