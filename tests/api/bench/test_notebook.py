"""What a notebook shows, in a real kernel."""

import base64
from html.parser import HTMLParser

import pytest

import zoo
from tests.api.bench.builders import MARKER, TOYS, read_rows, trials, write_data

NAME = "<script>$x$*y*</script> ![](a.png)"
SETUP = f"""
import zoo, zoo_controls
from zoo.api import progress

majority = zoo_controls.zoo_methods()[:1]
zoo_controls.zoo_methods = zoo.hookimpl(lambda: majority)
progress.SECONDS_BETWEEN_UPDATES = -1

def build(outputs):
    from torch import nn
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, outputs))

methods = [zoo.MethodSpec("net", network=build, settings={{"size": 8, "epochs": 2}})]
methods += [{{"method": "logistic", "name": {NAME!r}}}]
"""
CELLS = (
    SETUP,
    f"results = zoo.bench('data/manifest.csv', methods, 'run', plugins=[{str(TOYS)!r}], device='cpu')",
    "results",
    "cases = results.predictions()\ncases",
    f"print(*cases[cases.predicted['net'] != cases.predicted[{NAME!r}]].index)",
)


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]


def test_a_notebook_shows_progress_the_board_and_the_cases(tmp_path, monkeypatch):
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    pytest.importorskip("ipykernel")
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # So that the kernel is this Python's own.
        monkeypatch.setenv(name, str(tmp_path / name))
    write_data("data")
    updates = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *cell):
            if message["msg_type"] == "update_display_data":
                updates.append(Page(message["content"]["data"]["text/html"]))
            return super().process_message(message, *cell)

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    Client(notebook, timeout=300).execute()
    _, training, (board,), (cases,), (disagreeing,) = (cell.outputs for cell in notebook.cells)

    streams = [each for each in training if each.output_type == "stream"]
    said = "".join(each.text for each in streams)
    assert [each.text for each in streams if each.name == "stderr"] == []
    assert "net: done" in said and "\x1b" not in said
    assert [each.data["text/html"] for each in training if each not in streams] == [""]
    assert any("net: training, epoch 2/2 (loss " in each.text and each.all("progress") for each in updates)

    page = Page(board.data["text/html"])
    assert "Leaderboard: " in page.text and page.all("table") and MARKER not in str(board)
    assert "mathjax_ignore" in page.all("div")[0]["class"]
    pictures = [
        base64.b64decode(each["src"].removeprefix("data:image/png;base64,")) for each in page.all("img")
    ]
    assert sorted(pictures) == sorted(file.read_bytes() for file in tmp_path.glob("run/plots/*.png"))
    assert len(pictures) > 3
    for each in (page, Page(cases.data["text/html"])):
        assert NAME in each.text and not each.all("script")

    (other,) = (folder.name for folder in tmp_path.glob("run/private/trials/script*"))
    first, second = (
        {
            (line["id"], line["predicted"])
            for line in read_rows(folder / "predictions.csv")
            if line["role"] == "test"
        }
        for (folder,) in (trials("run", "net"), trials("run", other))
    )
    assert set(disagreeing.text.split()) == {name for name, _ in first - second} != set()


def test_results_never_show_another_calls_board(bench, data):
    results = bench(data, [{"method": "ridge", "name": NAME}])
    assert "Leaderboard: " in Page(results._repr_html_()).text
    later = zoo.leaderboard("run", rank_by="f1")
    assert "Leaderboard: " in Page(later._repr_html_()).text
    page = Page(results._repr_html_())
    assert "no longer in their folder" in page.text and NAME in page.text and not page.all("script")
