import pytest

import zoo
from tests.api.bench.builders import TOYS
from zoo import InputError
from zoo.harness import plan
from zoo.harness.plan import requested_rows, resolve_one, sizes_of, skip_unsuitable
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registered, discover


def resolve_rows(suite, registry):
    return plan.resolve_rows(registry, requested_rows(suite, registry), suite)


@pytest.fixture(scope="module")
def registry():
    return discover([TOYS])


def test_the_default_is_one_of_each_family_and_all_is_all(registry):
    default, everything = (
        {row.method for row in requested_rows(Suite(methods=methods), registry)} for methods in ([], ["all"])
    )
    assert {"resnet18", "mvc", "control-border"} <= default and "resnet50" not in default
    assert default | {"resnet50"} <= everything and "timm:" not in everything


def test_two_rows_cannot_share_a_name(registry):
    with pytest.raises(InputError, match="Two rows are called 'ridge'"):
        requested_rows(Suite(methods=["ridge", {"method": "stiff", "name": "ridge"}]), registry)


def test_a_setting_for_a_row_beats_one_for_its_method_and_controls_take_neither(registry):
    methods = ["ridge", {"method": "ridge", "name": "v1.5"}, "stiff"]
    suite = Suite(methods=methods, set={"v1.5.size": 10, "ridge.size": 11, "size": 12})
    sizes = {row.name: row.settings["size"] for row in resolve_rows(suite, registry)}
    assert [sizes[name] for name in ("v1.5", "ridge", "stiff", "control-border")] == [10, 11, 12, 32]


def test_like_lends_the_training_settings_of_each_recipe_and_the_specs_own_win():
    registry = discover()
    spec = zoo.MethodSpec("mine", method=zoo.BackboneMethod, like="resnet18", settings={"epochs": 7})
    registry.methods.append(Registered(spec, "a test"))
    for recipe, changes in (("fast", {}), ("paper", {}), ("fast", {"weights": "none"})):
        mine, baseline = (resolve_one(name, registry, changes, recipe) for name in ("mine", "resnet18"))
        assert mine.recipe == recipe and mine.settings["backbone"] == "resnet18.a1_in1k"
        assert mine.settings == baseline.settings | {"epochs": 7, "backbone": "resnet18.a1_in1k"}


def test_a_retired_setting_is_ignored(registry):
    suite = Suite(methods=[{"method": "ridge", "set": {"graphs": True}}], set={"resident": True})
    assert resolve_rows(suite, registry)[0].settings == resolve_one("ridge", registry).settings


@pytest.mark.parametrize("multilabel", [False, True])
def test_fitting_to_the_data_twice_is_fitting_once(registry, multilabel):
    rows = resolve_rows(Suite(methods=["boxed", "single"]), registry)
    hopeful, final = (skip_unsuitable(rows, registry, regions, multilabel) for regions in (True, False))
    assert skip_unsuitable(hopeful, registry, False, multilabel) == final
    assert skip_unsuitable(final, registry, False, multilabel) == final
    assert sizes_of(final) == ({8, 32} if multilabel else {8, 24, 32}) <= sizes_of(hopeful)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fold = 5", "fold: there is no such setting. Did you mean 'folds'"),
        ("[[sources]]\npath = 'a'\nrenme = {}", "Did you mean 'rename'"),
        ("[[methods]]\nmethod = 'a'\nepochs = 1", "methods.0.epochs"),
        ("unit = 'slice'", "'image' or 'scan'"),
        ("data = 5", "data"),
        ("", "holds no settings"),
        pytest.param("a = " + "[" * 5000 + "]" * 5000, "too deeply", id="deep lists"),
        pytest.param("set" + ".a" * 500 + " = 1", "too deeply", id="deep tables"),
        pytest.param("#" * 2**20 + "\n", "at most 1 MB", id="large"),
        ("data = 'private:0'", "private/suite-values.json, which is not beside it"),
        ('data = "C:\\Users\\me"', "a path needs /"),
    ],
)
def test_a_faulty_suite_is_refused_with_the_mend(tmp_path, text, message):
    (file := tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Suite.combine(file, {}).data_sources()


def test_options_override_the_file_and_paths_start_from_it(tmp_path):
    (file := tmp_path / "s.toml").write_text(
        "data = 'd'\nout = 'o'\nfolds = 3\nseed = 4\nclasses = [0, 1]\ntune = { lr = [1, 2] }\n"
        "[[sources]]\npath = 'a'\nlabels = 'a.csv'\n"
    )
    suite = Suite.combine(file, {"folds": 2, "seed": None, "set": {"lr": 3}})
    (source,) = suite.data_sources()
    assert (suite.folds, suite.seed, suite.out, suite.tune) == (2, 4, tmp_path / "o", {})
    assert (source.path, source.labels, source.classes) == (
        tmp_path / "d/a",
        tmp_path / "d/a.csv",
        ("0", "1"),
    )


def test_a_runs_own_suite_is_untouched_by_a_setting_that_a_recipe_gained_later(registry):
    def settings(**row):
        return resolve_rows(Suite(methods=[{"method": "covt-t", **row}]), registry)[0].settings

    today = settings()
    earlier = {key: value for key, value in today.items() if key != "imitate"}
    assert today["imitate"] and settings(resolved=earlier) == today | {"imitate": False}
