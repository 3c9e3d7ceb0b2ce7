"""What tells one received model from another."""

import hashlib


def fingerprint(*parts: object) -> str:
    """Of values whose `repr` is the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
