import numpy as np
import pytest

from zoo.contract.errors import InputError
from zoo.scoring.options import check_options, positive_class

FIRST_IS_RARER = np.array([[1, 0], [0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("COVID", "Non-COVID"),
        ("Non-COVID", "Normal"),
        ("1", "0"),
        ("CT_COVID", "CT_NonCOVID"),
        ("Nodule", "No Finding"),
        ("0_covid", "1_negative"),
        ("abnormal", "normal"),
        ("COVID", "Other"),
        ("Pneumothorax", "Unremarkable"),
        ("Abnormal", "Clear"),
        ("Non-survivor", "Survivor"),
        ("clear cell carcinoma", "benign"),
    ],
)
def test_names_tell_the_positive_class_whichever_is_rarer(positive, negative):
    for classes in ((positive, negative), (negative, positive)):
        found = positive_class(classes, FIRST_IS_RARER, False)
        assert (found.name, classes[found.index], found.guessed) == (positive, positive, False)


def test_otherwise_the_rarer_class_is_guessed_unless_one_is_chosen():
    for classes in (("viral", "bacterial"), ("bacterial", "viral")):
        found = positive_class(classes, FIRST_IS_RARER, False)
        assert (found.index, found.guessed) == (0, True)
        found = positive_class(classes, FIRST_IS_RARER, False, classes[1].upper())
        assert (found.index, found.guessed) == (1, False)
    assert positive_class(("a", "b"), FIRST_IS_RARER, True) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank_by": "auc"}, "Did you mean 'auroc'"),
        ({"positive": "covd"}, "Did you mean 'COVID'"),
        ({"positive": "COVID"}, "two classes"),
        ({"by": ["sx"]}, "Did you mean 'sex'"),
        ({"score_by": "study"}, "score_by: the data has no column"),
        ({"grid": 1}, "localisation grid"),
        ({"threshold": "best"}, "--threshold"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        check_options(("COVID", "Normal", "Other"), ["sex"], **options)
