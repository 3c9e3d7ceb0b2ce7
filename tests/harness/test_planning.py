import pytest

from tests.api.bench.builders import TOYS
from zoo import InputError
from zoo.harness.plan import fit_to_data, sizes_of
from zoo.harness.rows import likely_sizes, requested_rows, resolve_rows
from zoo.harness.suite import Suite
from zoo.registry.discovery import discover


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


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"recipe": "paper"},
        {"set": {"?weights": "None"}},
        {"set": {"size": "112"}},
    ],
)
def test_each_built_in_size_is_known_before_its_code_loads(options):
    """Otherwise the files that were decoded ahead would be decoded again."""
    registry = discover()
    everything = Suite(methods=["all"], **options)
    for row in resolve_rows(everything, registry):
        suite = everything.model_copy(update={"methods": Suite(methods=[row.method]).methods})
        assert likely_sizes(suite, registry) == sizes_of([row]) | {32}, row.name


@pytest.mark.parametrize("multilabel", [False, True])
def test_fitting_to_the_data_twice_is_fitting_once(registry, multilabel):
    rows = resolve_rows(Suite(methods=["boxed", "single"]), registry)
    hopeful, final = (fit_to_data(rows, registry, regions, multilabel) for regions in (True, False))
    assert fit_to_data(hopeful, registry, False, multilabel) == final
    assert fit_to_data(final, registry, False, multilabel) == final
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
