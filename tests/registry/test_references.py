from zoo.harness.records import Row
from zoo.registry.discovery import discover
from zoo.registry.references import Reference, plugin_references, read_bibtex
from zoo.report.paper.citations import Citations


def test_entries_are_read_in_any_style_and_a_broken_one_is_named(tmp_path, caplog):
    (file := tmp_path / "mine.bib").write_text(
        '% me@home\n@Article{a, Title = "A, {B}", year = 2020,\n author={C {\\\'e}\n  D},\n}\n'
        "@comment{x}\n@misc{b, title = {Open\n@misc{c}"
    )
    assert list(read_bibtex(file)) == [
        Reference("article", "a", {"title": "A, {B}", "year": "2020", "author": r"C {\'e} D"}),
        Reference("misc", "c", {}),
    ]
    assert "line 7" in caplog.text


def test_every_built_in_paper_and_data_set_has_a_reference():
    registry, cite = discover(), Citations(plugin_references())
    assert [each.name for each in registry.layouts if not cite.of_layouts(each.name)] == ["cov19-ct-db"]
    for entry in registry.methods:
        row = Row("", entry.spec.name, family=entry.family, settings=entry.spec.settings)
        assert cite.of_row(row) or not entry.spec.paper or entry.spec.name == "timm:"
    assert cite.of_row(Row("", "probe:x", settings={"backbone": "hf:facebook/dinov2-small"})) == (
        r"~\cite{oquab2023dinov2}"
    )


def test_two_papers_under_one_key_stay_apart():
    cite = Citations(Reference("misc", "k", {"title": title}, plugin) for plugin, title in ("aA", "bB", "cA"))
    cited = [cite.of_row(Row("", "net", plugin=plugin)) for plugin in "abcd"]
    assert cited == [r"~\cite{k}", r"~\cite{k-2}", r"~\cite{k}", ""]
    assert cite.bibtex().count("@misc") == 2
