from zoo.harness.handover import RECORD, handing_over


def hand_over(folder, **files):
    with handing_over(folder) as draft:
        for name, text in files.items():
            (draft / f"{name}.tex").write_text(text)
    return {file.name: file.read_text() for file in folder.iterdir() if file.name != RECORD}


def test_our_files_are_replaced_or_dropped_and_the_users_are_not(tmp_path, caplog):
    (tmp_path / "main.tex").write_text("mine")
    (tmp_path / "main.new.tex").write_text("mine too")
    mine = {"main.tex": "mine", "main.new.tex": "mine too"}
    assert hand_over(tmp_path, main="1", a="1", b="1") == mine | {
        **dict.fromkeys(("main.new.new.tex", "a.tex", "b.tex"), "1")
    }
    assert "main.tex is yours" in caplog.text
    assert hand_over(tmp_path, a="2") == mine | {"a.tex": "2"}


def test_an_edited_file_stays_and_gets_a_neighbour_only_when_ours_changes(tmp_path):
    hand_over(tmp_path, a="1")
    (tmp_path / "a.tex").write_text("edited")
    assert hand_over(tmp_path, a="1") == {"a.tex": "edited"}
    for version in "23":
        assert hand_over(tmp_path, a=version) == {"a.tex": "edited", "a.new.tex": version}
    assert hand_over(tmp_path) == {"a.tex": "edited"}


def test_without_its_record_nothing_is_taken_for_ours(tmp_path):
    hand_over(tmp_path, a="1")
    (tmp_path / RECORD).write_text("[1")
    assert hand_over(tmp_path, a="2") == {"a.tex": "1", "a.new.tex": "2"}
