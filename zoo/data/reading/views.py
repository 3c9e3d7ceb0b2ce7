"""Which words name a frontal or a lateral view."""

from zoo.data.reading.words import words

_LATERAL = {"l", "ll", "rl", "lat", "llat", "rlat", "latl", "latr", "lateral"}
_FRONTAL = {"ap", "pa", "frontal", "anteroposterior", "posteroanterior"}


def is_frontal(view: str) -> bool:
    return bool(_FRONTAL & set(words(view)))


def is_lateral(view: str) -> bool:
    """A lateral decubitus film is a frontal view of a patient who lies on one side."""
    parts = set(words(view))
    return bool(parts & _LATERAL) and not parts & {*_FRONTAL, "decubitus"}
