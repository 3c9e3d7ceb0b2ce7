"""Decoding while the worker loads."""

from dataclasses import replace

import pytest

from zoo import InputError
from zoo.api.head_start import decode_ahead
from zoo.api.intake import read_intake
from zoo.contract.progress import silent
from zoo.data.cache import prepare
from zoo.data.phantoms import write_phantoms
from zoo.harness.suite import Suite
from zoo.registry.discovery import discover


@pytest.fixture
def run(tmp_path):
    suite, registry = Suite(data=write_phantoms(tmp_path, patients=20), methods=["resnet18"]), discover()
    return suite, registry, read_intake(suite, registry, silent).dataset


def left_to_decode(dataset):
    totals = {}
    prepare(dataset.samples, [32, 160], progress=lambda label, _, total: totals.update({label: total}))
    return totals.get("Decoding", 0)


def test_what_was_decoded_ahead_is_not_decoded_again(run):
    decode_ahead(*run, lambda: False)
    assert left_to_decode(run[-1]) == 0


def test_a_plan_that_is_ready_waits_for_no_decoding(run):
    decode_ahead(*run, lambda: True)
    assert left_to_decode(run[-1]) == len(run[-1].samples)


def test_an_unreadable_file_is_left_for_the_run_to_report(run, tmp_path):
    suite, registry, dataset = run
    (broken := tmp_path / "broken.png").write_bytes(b"no picture")
    dataset = replace(dataset, samples=(*dataset.samples, replace(dataset.samples[0], files=(broken,))))
    decode_ahead(suite, registry, dataset, lambda: False)
    with pytest.raises(InputError, match=r"broken\.png"):
        left_to_decode(dataset)
