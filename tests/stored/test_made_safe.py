from pathlib import Path

import zoo


def test_writing_a_format_1_board_again_takes_the_paths_out_of_its_suite(released):
    assert "manifest.csv" in Path("run/suite.toml").read_text("utf-8")
    zoo.leaderboard("run")
    assert "manifest.csv" not in Path("run/suite.toml").read_text("utf-8")
    assert "manifest.csv" in Path("run/private/suite-values.json").read_text("utf-8")
