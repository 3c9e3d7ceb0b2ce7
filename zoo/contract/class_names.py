"""What the name of a class, or another value of a column, says about it."""

import re

_HEALTHY = re.compile(r"(normal|negative|neg|healthy|control|no[ _-]?finding)s?(?![a-z])", re.IGNORECASE)
_NEGATIVE = re.compile(
    r"^0(\.0)?$|(?<![a-z])"
    r"(non|(normal|negative|neg|healthy|control|benign|false|absent|not?|nofinding)s?(?![a-z]))",
    re.IGNORECASE,
)
_WELL = re.compile(r"(clear([ _-]?(lungs?|chest))?$|unremarkable|surviv|alive|recovered)", re.IGNORECASE)
_REST = re.compile(r"(others?|rest|without)(?![a-z])", re.IGNORECASE)
_IDENTIFYING = re.compile(
    r"""
    \d{5} | \d{3}[ ./-]\d{3}[ ./-]\d | (?<![\d.])0\d\d      # A long number, or one padded with zeros.
    | \d{4}[./-]\d\d?[./-]\d | \d[./-]\d\d?[./-]\d{4}      # A date.
    | (?<![a-z])(patient|pat|pt|pid|person|subject|subj|sub|case|study|mrn|nhs|acc|accession|id)[\W_]*\d
    | (?=[a-f]*\d+[a-f]+\d)[\da-f]{8}                      # A hash.
    | \w@\w | :// | \w\^\w | (?<![a-z])(dr|mrs?|ms)\.?\ [a-z]{2}  # An address, or a person's name.
    | ^[/~] | \\(?!x[89a-f][\da-f]) | \.(png|jpe?g|tiff?|bmp|dcm|nii|gz)$  # A file; \xe9 is a letter.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MOST_WORDS = 7
"""The longest findings in public data sets, such as PadChest's, have about this many."""


def is_negative(name: str) -> bool:
    """Whether the class is named as the absence of something: "Normal", "Non-COVID", "Other" or "0"."""
    return bool(_NEGATIVE.search(name) or _WELL.match(name) or _REST.match(name))


def is_healthy(name: str) -> bool:
    """Whether the class is named as free of disease. "Non-COVID" is not: it may be another pneumonia."""
    return bool(_HEALTHY.match(name))


def is_good_outcome(name: str) -> bool:
    """Whether the class is named as healthy, or as the outcome that one hopes for: "Clear" or "Survivor"."""
    return is_healthy(name) or bool(_WELL.match(name))


def looks_like_id_or_free_text(text: str) -> bool:
    """Whether publishing the text could name a person: "patient_17", "943 476 5900", a date or a sentence."""
    return len(text) > 80 or len(text.split()) > _MOST_WORDS or bool(_IDENTIFYING.search(text))
