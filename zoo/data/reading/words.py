"""The many spellings of one name: of a column, a class or a part of the split."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from zoo.contract.class_names import is_healthy, looks_like_id_or_free_text
from zoo.contract.samples import Role

NO_FINDING = "No Finding"
"""The empty set of multi-label data, and its name as a class of single-label data."""
LATER_PARTS_FIRST = ("test", "val", "train", None)
"""Of the lists that name a file, the first counts: one in both `trainval` and `val` validates."""

_ROLES: dict[str, Role] = {
    **dict.fromkeys(["train", "training", "trn", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "tst", "holdout", "heldout", "eval", "evaluation"], "test"),
}
_AROUND_A_ROLE = re.compile(r"^\d+|(sets?|data|dataset|images?|imgs?|split|\d)+$")
_JOINT = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")
_FINDING = re.compile(
    r"covid|pneumo|tubercul|effusion|o?edema|nodul|opacit|atelecta|cardiomeg|consolidat|emphysem|fibros"
    r"|fractur|infiltrat|hernia|lesion|cancer|carcinom|tumou?r|malignan|benign|abnormal|positive|negative"
    r"|(?<![a-z])(normal|health|sick|tb|mass|ards|sars|mers|copd|ild|mild|moderate|severe)(?![a-z])"
)
_CLASS_NUMBER = re.compile(r"^((class|label|grade|type|category)[ _-]?\d{1,3}$|\d{1,3}[._ -]+(?=[^\W\d]))")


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


def role_among_words(name: str) -> Role | None:
    """The one part of the split that `train_labels.csv` or `instances_val2017.json` mentions."""
    mentioned = {role for word in words(name) if (role := role_of(word))}
    return mentioned.pop() if len(mentioned) == 1 else None


def names_a_finding(name: str) -> bool:
    """Whether the name is one that chest data gives its classes. Many real classes are not known here."""
    return is_healthy(name.strip()) or bool(_FINDING.search(fold(name)))


def is_unfit_for_a_class(name: str) -> bool:
    """Whether it could name a person. The numbers of `class_001` and `001_covid` only give an order."""
    return looks_like_id_or_free_text(_CLASS_NUMBER.sub("", name.lower()))
