from functools import partial

import pytest

from tests.harness.executors.trials import acting, staged_trial


@pytest.fixture(scope="session")
def staged(tmp_path_factory):
    return staged_trial(tmp_path_factory.mktemp("staged"))


@pytest.fixture
def trials_that(staged, tmp_path):
    return partial(acting, staged, tmp_path / "trials")
