"""The private page on what was read, set aside and found twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zoo.data.cache import AUDIT_SIZE
from zoo.data.cohort import Cohort
from zoo.data.lungs import lung_masks
from zoo.report.markdown import bullets, escape, table
from zoo.report.overlay import TILE, overlay, write_sheet
from zoo.report.sample_selection import PRIVATE_NOTICE, label_text, pick_examples
from zoo.storage.csv_text import write_csv
from zoo.storage.files import write_text

SHEET_SAMPLES, SHEET_COLUMNS = 24, 6
MOST_PAIRS = 60
MOST_LISTED = 50
MOST_VALUES = 6
_ASSETS = "audit"
_ROLES = ("train", "val", "test", "excluded")


def write_audit(cohort: Cohort, findings: Sequence[str], private_folder: Path) -> Path:
    """Write audit.md, and beside it a folder of its pictures and full lists."""
    assets = private_folder / _ASSETS
    blocks = [
        f"# Audit of {escape(cohort.dataset.name)}",
        PRIVATE_NOTICE,
        "## Findings",
        bullets(map(escape, findings)) or "None.",
        *_what_was_read(cohort),
        *_contact_sheet(cohort, assets),
        *_left_out(cohort, assets),
        *_copies(cohort, assets),
    ]
    write_text(private_folder / "audit.md", "\n\n".join(filter(None, blocks)) + "\n")
    return private_folder / "audit.md"


def _what_was_read(cohort: Cohort) -> Iterator[str]:
    dataset = cohort.dataset
    patients = len(np.unique(cohort.patients[cohort.patients != ""]))
    yield "## What was read"
    yield (
        f"{len(dataset.samples):,} {'scans' if dataset.scans else 'images'} "
        + (f"of {patients:,} patients" if patients else "without patient ids")
        + (f", {'multi' if dataset.multilabel else 'single'}-label" if dataset.classes else ", unlabelled")
        + (f", read as {escape(dataset.layout)}." if dataset.layout else ".")
    )
    yield bullets(map(escape, filter(None, (*dataset.notes, *cohort.notes, dataset.credit))))
    if len(cohort.roles) > 1:
        yield f"The table shows the first of {len(cohort.roles)} folds."
    yield _class_table(cohort)
    yield table(
        ("Column", "Values"), [(escape(name), _summary(values)) for name, values in cohort.columns.items()]
    )


def _class_table(cohort: Cohort) -> str:
    regions, roles = cohort.prepared.regions, cohort.roles[0]
    members = dict(zip(map(escape, cohort.dataset.classes), (cohort.labels == 1).T, strict=True))
    if cohort.dataset.multilabel:
        members["*No finding*"] = ~(cohort.labels == 1).any(axis=1)
    members["**All**"] = np.ones(len(roles), bool)
    parts = {"Samples": members["**All**"]}
    if not cohort.why_unsplit:
        parts |= {role.capitalize(): roles == role for role in _ROLES}
    if regions.annotated.any():
        parts |= {"Annotated": regions.annotated, "With regions": regions.marked}
    rows = [
        (
            name,
            *(f"{np.count_nonzero(among & part):,}" for part in parts.values()),
            f"{len(np.unique(cohort.groups[among])):,}",
        )
        for name, among in members.items()
    ]
    return (
        table(("Class", *parts, "Groups"), rows, "lr") + "\n\nA group is a patient, joined with any copies."
    )


def _summary(column: np.ndarray) -> str:
    counts = Counter(column.tolist())
    if len(counts) > MOST_VALUES and all(value.isdecimal() for value in counts):
        low, middle, high = np.percentile(column.astype(float), [0, 50, 100])
        return f"{low:,.0f} to {high:,.0f}, median {middle:,.0f}"
    shown = [
        f"{escape(value) or '*unknown*'} ({count:,})" for value, count in counts.most_common(MOST_VALUES)
    ]
    return ", ".join(shown) + (f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else "")


def _contact_sheet(cohort: Cohort, assets: Path) -> Iterator[str]:
    inputs, regions = cohort.prepared.inputs(AUDIT_SIZE), cohort.prepared.regions
    shown = pick_examples(cohort.labels, regions.marked, inputs.keys, SHEET_SAMPLES)
    masks = lung_masks(cohort.prepared, shown, skip_unreadable=True)
    tiles = [
        overlay(image, region=regions.union(index), size=TILE, lungs=lungs.astype(float))
        for index, image, lungs in zip(shown, inputs.images(shown), masks.at(TILE), strict=True)
    ]
    captions = [f"{number}. {_label(cohort, index)}" for number, index in enumerate(shown, 1)]
    write_sheet(assets / "contact-sheet.jpg", tiles, captions, SHEET_COLUMNS)
    yield "## What the methods see"
    yield "Images should be upright with bone bright. Regions are outlined in green, and lungs in blue."
    if doubtful := ", ".join(map(str, np.flatnonzero(~masks.plausible) + 1)):
        yield f"These lung masks are implausible, and such masks are left out of the swap test: {doubtful}."
    yield f"![Contact sheet]({_ASSETS}/contact-sheet.jpg)"
    yield "\n".join(f"{number}. {_describe(cohort, index)}" for number, index in enumerate(shown, 1))
    if len(scan := inputs.scan(shown[0])) > 1:
        positions = np.unique(np.linspace(0, len(scan) - 1, 2 * SHEET_COLUMNS).round().astype(int))
        tiles = [overlay(np.asarray(scan[position]), size=TILE) for position in positions]
        write_sheet(assets / "scan.jpg", tiles, [f"slice {at + 1}" for at in positions], SHEET_COLUMNS)
        yield "The sheet has each scan's middle slice. Here is the first of them from end to end:"
        yield f"![One scan]({_ASSETS}/scan.jpg)"


def _left_out(cohort: Cohort, assets: Path) -> Iterator[str]:
    samples, leaked_from = cohort.dataset.samples, cohort.split.leaked_from
    entries = [(entry.name, entry.reason) for entry in cohort.dataset.set_aside]
    entries += [
        (samples[index].id, f"in {leaked_from[index]}, but its patient or a copy of it is in a later part")
        for index in np.flatnonzero(leaked_from != "")
    ]
    write_csv(assets / "left-out.csv", ("name", "reason"), entries)
    yield "## Left out"
    if entries:
        reasons = Counter(reason for _, reason in entries).most_common(MOST_LISTED)
        yield table(("Reason", "Count"), [(escape(reason), f"{count:,}") for reason, count in reasons], "lr")
        yield table(("Name", "Reason"), [tuple(map(escape, entry)) for entry in entries[:MOST_LISTED]])
        yield f"All {len(entries):,} are in [left-out.csv]({_ASSETS}/left-out.csv)."
    else:
        yield "Nothing."
    if len(blank := cohort.copies.blank):
        yield f"## Blank images\n\nThese {len(blank):,} are one flat grey, and are still in the data."
        yield bullets(_describe(cohort, index) for index in blank[:MOST_LISTED])


def _copies(cohort: Cohort, assets: Path) -> Iterator[str]:
    """Different labels come first, then pairs that straddle the data's own split, then the least alike."""
    copies, samples = cohort.copies, cohort.dataset.samples
    conflicts = cohort.conflicts
    pairs = np.column_stack([copies.first, copies.second])
    straddles = np.array([samples[one].split != samples[other].split for one, other in pairs], bool)
    order = np.lexsort((copies.likeness, ~straddles, ~conflicts))
    write_csv(
        assets / "copies.csv",
        ("first", "second", "likeness", "labels_differ"),
        [
            (*(samples[index].id for index in pairs[at]), round(float(copies.likeness[at]), 3), conflicts[at])
            for at in order
        ],
    )
    yield "## Copies"
    if not len(copies):
        yield "None found."
        return
    yield (
        f"Pairs found: {len(copies):,}, of which {conflicts.sum():,} with different labels. The largest "
        f"set of copies has {np.bincount(cohort.images).max():,} samples. Likeness is the correlation of "
        f"fine detail after alignment, or 0 for a pair that only file names link. "
        f"All pairs are in [copies.csv]({_ASSETS}/copies.csv)."
    )
    inputs, rows = cohort.prepared.inputs(AUDIT_SIZE), []
    for number, at in enumerate(order[:MOST_PAIRS], 1):
        tiles = [overlay(image, size=TILE) for image in inputs.images(pairs[at])]
        write_sheet(assets / f"copy-{number}.jpg", tiles, [_label(cohort, index) for index in pairs[at]], 2)
        likeness = f"{copies.likeness[at]:.2f}" if copies.likeness[at] else "by name"
        likeness += ", **labels differ**" if conflicts[at] else ""
        sides = (_describe(cohort, index) for index in pairs[at])
        rows.append((f"![Pair {number}]({_ASSETS}/copy-{number}.jpg)", *sides, likeness))
    yield table(("Pair", "Left", "Right", "Likeness"), rows)


def _label(cohort: Cohort, index: int) -> str:
    return label_text(cohort.dataset.classes, cohort.labels[index])


def _describe(cohort: Cohort, index: int) -> str:
    role = "" if cohort.why_unsplit else f"; {cohort.roles[0, index]}"
    return f"{escape(cohort.dataset.samples[index].id)} ({escape(_label(cohort, index))}{role})"
