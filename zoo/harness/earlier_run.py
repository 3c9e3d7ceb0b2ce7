"""Adding to a run: finding its folder, keeping what the command leaves unsaid, and never shrinking it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress
from zoo.contract.samples import Source
from zoo.data.cohort import Cohort
from zoo.data.splits import HOLD_OUT_PARTS
from zoo.harness.data import SPLIT_VERSION, RunData, read_externals
from zoo.harness.folder import RunFolder
from zoo.harness.output import check_folder, runs_folder
from zoo.harness.records import Row, Run
from zoo.harness.stored import DamagedFileError
from zoo.harness.suite import BOARD_KEYS, SPLIT_KEYS, Suite, as_suite_keys
from zoo.harness.truth import truth_of
from zoo.registry.discovery import Registry
from zoo.storage.names import command_line, digest, slug

# Not `limit` or `evaluate`: they have chosen the samples before the earlier run is looked for.
_INHERITED = ("name", "note", "folds", "swap_test", "lungs", *{*SPLIT_KEYS} - {"limit", "evaluate"})
_FOR_EXTERNALS = ("rename", "unit", "skip_missing", "skip_unreadable")


def find_earlier(suite: Suite, data: RunData, asked: Sequence[Row]) -> RunFolder | None:
    """The run that this command most likely adds to. Only the pixels, later, can confirm it."""
    if suite.out:
        check_folder(suite.out, data.paths)
        return folder if (folder := RunFolder(suite.out)).is_run else None
    files = runs_folder(data.paths).glob(f"{slug(data.dataset.name.lower())}-*/private/run.json")
    ids = {sample.id for sample in data.dataset.samples}
    for file in sorted(files, key=lambda file: -file.stat().st_mtime_ns):
        if not _splits_alike(suite, folder := RunFolder(file.parents[1])):
            continue
        if not (run := stored_run(folder)):
            return folder  # It is damaged, and this is the command that mends it.
        theirs, names_folds = set(run.truth.ids.tolist()), "folds" in suite.model_fields_set
        same_samples = theirs == ids or (theirs < ids and suite.skips_unreadable())
        folds = suite.folds if names_folds else len(run.roles)
        # Without --out, only five folds go without saying: the default hold-out is the first of them.
        is_meant = names_folds or suite.hold_out or folds in (1, HOLD_OUT_PARTS)
        fits = is_meant and _can_have(run, folds) and not why_it_would_shrink(folder, folds, asked)
        if same_samples and run.truth.classes == data.dataset.classes and fits:
            return folder
    return None


def adding_to(
    folder: RunFolder, suite: Suite, data: RunData, registry: Registry, progress: Progress
) -> tuple[Suite, RunData]:
    """With the run's name, split, board options and external data, where the suite names none of its own."""
    whole, absent = _inherit(suite, folder), absent_externals(folder)
    data = replace(data, dataset=replace(data.dataset, name=whole.name or data.dataset.name))
    if absent or whole.external != suite.external:
        data = replace(data, externals=read_externals(whole, registry, progress, absent))
    return whole, data


def _inherit(suite: Suite, folder: RunFolder) -> Suite:
    before = stored_suite(folder)
    # Either record will do, so that one damaged file does not shrink the board.
    run = stored_run(folder) if before else folder.stored_run()
    kept = {key: getattr(before, key) for key in (*_INHERITED, *BOARD_KEYS)} if before else {}
    if run:
        kept |= as_suite_keys(run.options)
        kept |= {} if suite.hold_out or kept.get("hold_out") else {"folds": len(run.roles)}
    kept = {key: value for key, value in kept.items() if key not in suite.model_fields_set}
    if before and before.external:
        externals = {each.path.resolve(): each for each in before.external if each.path.exists()}
        for each in suite.external:
            known = externals.get(each.path.resolve(), each)
            externals[each.path.resolve()] = replace(each, name=each.name or known.name)
        kept["external"] = list(externals.values())
        # External data is read with these keys of the top level.
        reading = {key: value for key, value in before.reading.items() if key in _FOR_EXTERNALS}
        rename = {**reading.get("rename", {}), **suite.reading.get("rename", {})}
        kept["reading"] = {**reading, **suite.reading, "rename": rename}
    return suite.model_copy(update=kept)


def absent_externals(folder: RunFolder) -> list[Source]:
    """They keep their scores and their place in the run's suite; only new rows cannot be run on them."""
    before = stored_suite(folder)
    return [each for each in before.external if not each.path.exists()] if before else []


def beside_earlier_rows(rows: Sequence[Row], suite: Suite, folder: RunFolder) -> list[Row]:
    """So that none costs an earlier row its place or its seeds."""
    stored, named = folder.stored_rows(), list[Row]()
    seeds = {} if "seeds" in suite.model_fields_set else {each.name: each.origin.seeds for each in stored}
    for row in rows:
        row = replace(row, origin=replace(row.origin, seeds=max(row.origin.seeds, seeds.get(row.name, 1))))
        if row.pretrained:  # Every run calls its model `resnet18`.
            taken = {each.name for each in (*stored, *rows, *named) if each.method != row.method}
            names = chain([row.name], (f"{row.name} ({number})" for number in count(2)))
            row = replace(row, name=next(name for name in names if name not in taken))
        named.append(row)
    return named


def keeps_its_split(folder: RunFolder, suite: Suite, cohort: Cohort) -> bool:
    """Whether an earlier release split this same data. Its test set must then stay the test set."""
    old = stored_run(folder)
    if not old or old.split_version == SPLIT_VERSION or len(old.roles) != len(cohort.roles):
        return False
    new = truth_of(cohort, "")
    # Format 1 has no hash of its images alone, so what their files say of themselves stands in.
    sizes = [(old.truth.columns[key], new.columns[key]) for key in ("width", "height", "slices")]
    pairs = [(old.truth.ids, new.ids), (old.truth.labels, new.labels), *sizes]
    same_samples = old.truth.classes == new.classes and all(np.array_equal(*pair) for pair in pairs)
    return (
        same_samples
        and old.pixels in ("", digest(cohort.prepared.source_keys))
        and _splits_alike(suite, folder)
    )


def choose_folder(suite: Suite, data: RunData, run: Run, asked: Sequence[Row]) -> RunFolder:
    """`--out`, or else `runs/NAME-HASH`; another such name, if that folder's board would shrink."""
    if suite.out:
        return RunFolder(suite.out)
    stem, folds = runs_folder(data.paths) / slug(run.truth.name.lower()), len(run.roles)
    usual = RunFolder(Path(f"{stem}-{run.identity[:8]}"))
    if why_it_would_shrink(usual, folds, asked):
        return RunFolder(Path(f"{stem}-{digest(run.identity, folds)[:8]}"))
    return usual


def why_it_would_shrink(folder: RunFolder, folds: int, asked: Sequence[Row]) -> str:
    """What the board would lose to a command with this many folds that asks for these rows."""
    if not (run := stored_run(folder)) or folds == len(run.roles):
        return ""
    if run.split_version != SPLIT_VERSION:
        return f"An earlier release split {folder.path}, so its folds cannot change. Leave --folds off"
    if not _can_have(run, folds):
        return ""  # That is another split, which the folder's own marker refuses.
    if folds < len(folder.load(warn=False).roles):
        return f"{folder.path} has {len(run.roles)} folds. Leave --folds off to keep them"
    if folds < len(run.roles):
        return ""  # No row has got the further folds.
    names = {row.name for row in asked}
    behind = [row for row in folder.finished_rows() if row.name not in names and not row.control]
    if left := [row.name for row in behind if row.submitted or row.origin.in_script]:
        return f"{folder.path} has rows that cannot gain folds: {', '.join(left)}. `zoo remove` them"
    if left := [row.name for row in behind]:
        words = "zoo", "bench", "--suite", folder.suite_file, "--out", folder.path, "--folds", folds
        return (
            f"{folder.path} has rows that would lack the new folds: {', '.join(left)}. Give them those first "
            f"(`{command_line(words)}`), or `zoo remove` them"
        )
    return ""


def with_earlier_externals(run: Run, folder: RunFolder) -> Run:
    before, named = stored_run(folder), {each.truth.name: each for each in run.externals}
    earlier = {each.truth.name: each for each in before.externals} if before else {}
    return replace(run, externals=tuple((earlier | named).values()))


def stored_run(folder: RunFolder) -> Run | None:
    """`None` also if its files are damaged: the same command writes them again."""
    with suppress(DamagedFileError):
        return folder.stored_run() if folder.is_run else None
    return None


def stored_suite(folder: RunFolder) -> Suite | None:
    with suppress(InputError):
        file = folder.own_suite_file if folder.own_suite_file.exists() else folder.suite_file
        return Suite.combine(file, {}, folder.path)
    return None


def _can_have(run: Run, folds: int) -> bool:
    """The hold-out is the first of five folds. An earlier release's has no other four."""
    can_grow = run.split_version == SPLIT_VERSION and {folds, len(run.roles)} == {1, HOLD_OUT_PARTS}
    return folds == len(run.roles) or can_grow


def _splits_alike(suite: Suite, folder: RunFolder) -> bool:
    def deciding(each: Suite) -> list[object]:
        sources = [
            replace(source, path=Path(), labels=None, rename={}, skip_missing=False, skip_unreadable=False)
            for source in each.data_sources()
        ]
        return [sources, *(getattr(each, key) for key in SPLIT_KEYS)]

    return (before := stored_suite(folder)) is not None and deciding(before) == deciding(suite)
