"""Which of a folder's DICOM files make its scan, and in what order."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from natsort import natsorted

from zoo.contract.samples import SetAside
from zoo.data.pixels.dicom_headers import Header
from zoo.data.pixels.geometry import frame_order, parallel_sets, preference, stack_order


def select_series(headers: Sequence[Header]) -> tuple[tuple[Path, ...], list[SetAside]]:
    """The largest axial series from feet to head, and what was left out. Radiographs give no files.

    A damaged file may be one of the slices, so it stays among them, and decoding reports it.
    """
    headers = natsorted(headers, key=lambda header: header.path.parts)
    reasons = {header.path: reason for header in headers if (reason := _why_no_slice(header))}
    slices = [header for header in headers if header.path not in reasons and not header.damaged]
    chosen: list[Header] = []
    if slices:
        stacks = [(stack, _in_order(stack)) for stack in _stacks(slices)]
        stack, chosen = max(stacks, key=lambda pair: _preference(pair[1]))
        for header in slices:
            is_same_series = header.tag("SeriesInstanceUID") == stack[0].tag("SeriesInstanceUID")
            reasons[header.path] = (
                "slice of another orientation or size" if is_same_series else "another series"
            )
        reasons |= {header.path: "repeated slice" for header in stack}
        for header in chosen:
            del reasons[header.path]
            if header.frames > 1 and len(frame_order(header.places)) < len(header.places):
                reasons[header.path] = "scout or repeated frames within a multi-frame file"
    files = tuple(header.path for header in (*chosen, *(header for header in headers if header.damaged)))
    return files, [SetAside(str(path), reason) for path, reason in reasons.items()]


def _why_no_slice(header: Header) -> str | None:
    if header.clutter:
        return header.clutter
    if header.is_radiograph:
        return "radiograph, which is never stacked"
    return "scout" if header.is_scout else None


def _stacks(slices: Sequence[Header]) -> list[list[Header]]:
    # Some anonymisers give every file a series UID of its own, which then says nothing.
    uids_tell = len({header.tag("SeriesInstanceUID") for header in slices}) < len(slices)
    series = defaultdict(list)
    for header in slices:
        uid = header.tag("SeriesInstanceUID") if uids_tell else ""
        series[header.path if header.frames > 1 else (header.patient, uid, header.shape)].append(header)
    return [
        [members[index] for index in parallel]
        for members in series.values()
        for parallel in parallel_sets([header.places[0] for header in members])
    ]


def _in_order(stack: list[Header]) -> list[Header]:
    """By position, or else by instance number, or else by name, as it comes."""
    if all(header.instance is not None for header in stack):
        stack = sorted(stack, key=lambda header: header.instance or 0)
    if (order := stack_order([header.places[0] for header in stack])) is not None:
        return [stack[index] for index in order]
    if len({header.instance for header in stack}) == 1:
        return stack
    by_identity: dict[object, Header] = {}
    for header in stack:
        uid = header.tag("SOPInstanceUID")
        by_identity.setdefault((header.instance, uid) if uid else header.path, header)
    return list(by_identity.values())


def _preference(stack: Sequence[Header]) -> tuple[bool, int]:
    first = stack[0]
    if first.frames == 1:
        return preference(first.places[0], len(stack))
    frames = frame_order(first.places)
    return preference(first.places[frames[0]], len(frames))
