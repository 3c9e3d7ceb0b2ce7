import shutil
from pathlib import Path

import pytest

import zoo
from tests.api.bench.builders import MARKER, board, contents, public_files_with, scores, write_data


def test_a_run_is_scored_again_with_other_options(data, bench, command):
    page = board(bench(data, ["ridge", "stiff"]))
    status, out, _ = command("leaderboard", "run", "--rank-by", "f1", "--against", "ridge", "--latex")
    assert status == 0 and "Ranked by macro F1" in out
    assert "zoo leaderboard . --rank-by f1 --against ridge" in Path("run/leaderboard.md").read_text("utf-8")
    assert "stiff" in Path("run/leaderboard.tex").read_text("utf-8")
    assert board(zoo.leaderboard("run")) == page
    bench(data, "pooled")
    assert "pooled" in Path("run/leaderboard.tex").read_text("utf-8")


def test_runs_merge_with_each_row_once(data, bench):
    first = bench(data, ["ridge", "stiff"], out="a")
    second = bench(data, ["ridge", "stiff", "pooled"], out="b", set={"stiff.noise": 1})
    merged = zoo.leaderboard(["a", "b"])
    assert scores(merged) == scores(second) | scores(first) | {"stiff (run 2)": scores(second)["stiff"]}
    assert merged.folder == Path("runs/data-merged") and not (merged.folder / "private").exists()
    assert public_files_with(MARKER, merged.folder) == []


@pytest.mark.parametrize("change", [{"split_seed": 1}, {"folds": 5}, {"limit": 30}, {"data": "other"}])
def test_runs_on_other_data_or_splits_do_not_merge(data, bench, command, change):
    write_data("other", seed=1)
    bench(data, "ridge", out="a")
    bench(**{"data": data, **change}, methods="stiff", out="b")
    status, _, said = command("leaderboard", "a", "b")
    assert status == 2 and "differ in their data or splits" in said and not Path("runs").exists()


def test_what_a_leaderboard_refuses(data, bench):
    bench(data, "ridge", out="a")
    bench(data, "stiff", out="b")
    Path("mine").mkdir()
    Path("mine/leaderboard.md").write_text("mine")
    before = contents(".")
    for arguments, message in [
        ({"runs": "data"}, "not a run"),
        ({"runs": "a", "against": "stiff"}, "no row"),
        ({"runs": "a", "out": "mine"}, "did not write"),
        ({"runs": ["a", "b"], "out": "a"}, "holds a run"),
    ]:
        with pytest.raises(zoo.InputError, match=message):
            zoo.leaderboard(**arguments)
    assert contents(".") == before


def test_a_row_whose_trials_were_deleted_waits_to_be_run_again(data, bench):
    first = bench(data, ["ridge", "stiff"])
    shutil.rmtree("run/private/trials")
    assert "were deleted" in zoo.leaderboard("run")["ridge"].record.reason
    assert scores(bench(data, ["ridge", "stiff"])) == scores(first)
