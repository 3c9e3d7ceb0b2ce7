"""Whole commands for messages, so that a user can follow a piece of advice by pasting it."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from zoo.contract.samples import Source
from zoo.storage.names import command_line

_ONLY_IN_SUITES = ("path", "name", "single_label", "cap")


def command(source: Source, **changes: Any) -> str:
    """The audit of this source with other options, which `zoo bench` takes too."""
    changed, usual = replace(source, **changes), Source(source.path)
    parts = ["zoo", "audit", str(changed.path)]
    for field in fields(Source):
        value = getattr(changed, field.name)
        if field.name in _ONLY_IN_SUITES or value == getattr(usual, field.name):
            continue
        flag = "--column" if field.name == "columns" else f"--{field.name.replace('_', '-')}"
        if isinstance(value, Mapping):
            parts += [part for key, each in value.items() for part in (flag, f"{key}={each}")]
        elif isinstance(value, bool):
            parts.append(flag)
        else:
            parts += [flag, ",".join(value) if isinstance(value, tuple) else str(value)]
    return command_line(parts)
