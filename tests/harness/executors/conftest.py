from functools import partial

import pytest

from tests.harness.executors.jobs import acting, staged_job


@pytest.fixture(scope="session")
def staged(tmp_path_factory):
    return staged_job(tmp_path_factory.mktemp("staged"))


@pytest.fixture
def jobs_that(staged, tmp_path):
    return partial(acting, staged, tmp_path / "trials")
