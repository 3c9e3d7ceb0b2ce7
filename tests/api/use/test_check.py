import pytest

import zoo
from tests.api.use.trained import BUILT_IN, PLUGIN, cases, smallest
from zoo.registry.discovery import discover

LEARNS_QUICKLY = ("deit-t", "cs230-c")
CONTROLS = [name for name, spec in BUILT_IN.items() if spec.control]
FAMILIES = [name for name in discover().one_of_each_family() if name in BUILT_IN]


def faults(name, **options):
    return {each.name: each.detail for each in zoo.check(name, quiet=True, **options) if not each.passed}


@pytest.mark.parametrize("name", cases(BUILT_IN, quick=[*CONTROLS, *LEARNS_QUICKLY]))
def test_built_in_methods_keep_the_contract_and_learn(name):
    assert faults(name, set=smallest(name)) == {}


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in LEARNS_QUICKLY])
def test_one_of_each_family_keeps_the_contract(name):
    assert faults(name, set=smallest(name), quick=True) == {}


def test_a_sound_method_passes_every_check_and_leaves_nothing(zoo_home):
    outcomes = zoo.check("means", plugins=[PLUGIN])
    assert {each.name: each.passed for each in outcomes} == dict.fromkeys(
        ["outputs", "batch", "seed", "save", "cost", "learns"], True
    )
    assert not any(zoo_home.iterdir())


@pytest.mark.parametrize(
    ("method", "check", "words"),
    [
        ("swapped", "learns", "task.classes"),
        ("detached", "learns", "loss reaches"),
        ("map-only", "learns", "patch AU-ROC 0.5"),
        ("notanumber", "outputs", "NaN"),
        ("logits", "outputs", "outside 0..1"),
        ("mapless", "outputs", "no heatmaps"),
        ("singlelabel", "outputs", "handles multilabel"),
        ("batchscaled", "batch", "share the batch"),
        ("unseeded", "seed", "context.seed"),
        ("forgetful", "save", "after save and load"),
        ("pickled", "save", "pickle"),
        ("uncountable", "cost", "small_methods.py, line"),
    ],
)
def test_each_kind_of_fault_is_caught_and_explained(method, check, words):
    found = faults(method, plugins=[PLUGIN])
    assert list(found) == [check]
    assert words in found[check]


def test_a_misspelt_setting_is_refused():
    with pytest.raises(zoo.InputError, match="Did you mean 'size'"):
        zoo.check("means", plugins=[PLUGIN], set={"sise": 8})
