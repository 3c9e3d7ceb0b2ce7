"""The many spellings of one name: of a column, a class or a part of the split."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from zoo.contract.samples import Role

NO_FINDING = "No Finding"
"""The empty set of multi-label data, and its name as a class of single-label data."""

_ROLES: dict[str, Role] = {
    **dict.fromkeys(["train", "training", "trn", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "tst", "holdout", "heldout", "eval", "evaluation"], "test"),
}
_AROUND_A_ROLE = re.compile(r"^\d+|(sets?|data|dataset|images?|imgs?|split|\d)+$")
_JOINT = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")


def fold(text: str) -> str:
    """Text without regard to letter case or to how Unicode writes it."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))


def name_key(text: str) -> str:
    """Equal for `Patient ID`, `patient_id` and `PatientID`."""
    return "".join(words(text))


def class_key(name: str) -> str:
    """Equal for `Non-COVID` and `non covid.`, but not for `COVID+` and `COVID-`, or `1` and `-1`."""
    return _JOINT.sub("", fold(name).strip()).rstrip(".")


def is_no_finding(name: str) -> bool:
    return class_key(name) in ("nofinding", "nofindings")


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each class name to the most frequent of its spellings."""
    counts = Counter(names)
    usual: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name)):
        usual.setdefault(class_key(name), name)
    return {name: usual[class_key(name)] for name in counts}


def role_of(name: str) -> Role | None:
    """The part of the split that `Train`, `validation_set` or `TEST images` names."""
    return _ROLES.get(_AROUND_A_ROLE.sub("", name_key(name)))


def roles_of_folders(names: Iterable[str]) -> dict[str, Role]:
    """Which sibling folders are parts of a split. `xray_train` is one only beside the like of `xray_test`."""
    exact: dict[str, Role] = {}
    loose: dict[str, Role] = {}
    for name in names:
        if role := role_of(name):
            exact[name] = role
        elif mentioned := [_ROLES[word] for word in words(name) if word in _ROLES]:
            loose[name] = mentioned[0]
    both = exact | loose
    return both if len(set(both.values())) > 1 else exact
