import numpy as np
import pytest
from PIL import Image

import zoo_datasets
from tests.data.copies.planting import AUGMENTATIONS, CHANGES, near_copy
from zoo import Sample, Source
from zoo.data.cache import prepare
from zoo.data.cohort import assemble
from zoo.data.copies import find_copies
from zoo.data.grouping import join
from zoo.data.reading import read_data, read_unlabelled
from zoo.data.splits import SplitOptions

pytestmark = pytest.mark.real_data


def cohort_of(folder):
    dataset = read_data([Source(folder)], zoo_datasets.zoo_layouts())
    return assemble(dataset, prepare(dataset.samples, []), SplitOptions())


def test_covid_qu_ex_has_its_known_copies(real_data):
    cohort = cohort_of(real_data / "covid-qu-ex")
    names = [sample.files[0].stem for sample in cohort.dataset.samples]
    assert len(cohort.copies) >= 40
    assert cohort.images[names.index("covid_2999")] == cohort.images[names.index("covid_3469")]
    assert cohort.roles[0, names.index("covid_3469")] == "excluded"
    assert (cohort.roles == "test").sum() == 600


def test_covid_ct_has_two_pairs_with_opposite_labels(real_data):
    cohort = cohort_of(real_data / "covid-ct")
    pairs = np.column_stack([cohort.copies.first, cohort.copies.second])[cohort.conflicts]
    assert {tuple(cohort.dataset.samples[index].files[0].name for index in pair) for pair in pairs} == {
        ("kjr-21-e24-p5-29.png", "71%0.jpg"),
        ("kjr-21-e24-p5-31.png", "71%1.jpg"),
    }
    assert np.bincount(cohort.images).max() <= 15


def test_neighbouring_slices_make_no_long_chains(real_data):
    samples = read_unlabelled([real_data / "ct-pool"], "image").samples
    found = find_copies(prepare(samples, []))
    assert np.bincount(join(len(samples), found.first, found.second)).max() <= 15


def plant(files, changes, folder):
    """The share of up to 1,000 planted copies that join their original, and each original's group."""
    random = np.random.default_rng(1)
    sources = random.permutation(len(files))[:1000]
    planted = [folder / f"{source}.png" for source in sources]
    for source, file in zip(sources, planted, strict=True):
        with Image.open(files[source]) as image:
            near_copy(image.convert("L"), random, changes).save(file, compress_level=0)
    found = find_copies(prepare([Sample(str(file), (file,)) for file in files + planted], []))
    originals, copies = np.split(join(len(files) + len(planted), found.first, found.second), [len(files)])
    return (copies == originals[sources]).mean(), originals


@pytest.mark.parametrize(("changes", "least"), [(CHANGES, 0.99), (AUGMENTATIONS, 0.95)])
def test_planted_copies_are_found_and_patients_stay_apart(real_data, tmp_path, changes, least):
    files = sorted((real_data / "covid-qu-ex").glob("*/*/images/*.png"))
    recall, groups = plant(files, changes, tmp_path)
    distinct = groups[[file.parts[-3] != "COVID-19" for file in files]]
    merged = (np.bincount(groups)[distinct] > 1).mean()
    print(f"found {recall:.1%} of the copies; merged {merged:.2%} of {len(distinct)} distinct images")
    assert recall >= least
    assert merged < 0.005


@pytest.mark.parametrize("folder", ["covid-ct/Images-processed", "ct-pool"])
def test_copies_planted_in_ct_are_found(real_data, tmp_path, folder):
    files = sorted(sample.files[0] for sample in read_unlabelled([real_data / folder], "image").samples)
    recall, groups = plant(files, AUGMENTATIONS, tmp_path)
    print(f"found {recall:.1%} of the copies; the largest set has {np.bincount(groups).max()} originals")
    assert recall >= 0.9
    assert np.bincount(groups).max() <= 15
