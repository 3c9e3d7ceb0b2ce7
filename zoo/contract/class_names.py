"""What a class's name says about it."""

import re

_HEALTHY = re.compile(r"(normal|negative|neg|healthy|control|no[ _-]?finding)s?(?![a-z])", re.IGNORECASE)
_NEGATIVE = re.compile(
    r"^0(\.0)?$|(?<![a-z])"
    r"(non|(normal|negative|neg|healthy|control|benign|false|absent|not?|nofinding)s?(?![a-z]))",
    re.IGNORECASE,
)


def is_negative(name: str) -> bool:
    """Whether the class is named as the absence of something: "Normal", "Non-COVID" or "0"."""
    return bool(_NEGATIVE.search(name))


def is_healthy(name: str) -> bool:
    """Whether the class is named as free of disease. "Non-COVID" is not: it may be another pneumonia."""
    return bool(_HEALTHY.match(name))
