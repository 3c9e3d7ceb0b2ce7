"""Put into the run folder what its trials will need, so that they never need the command."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.contract.progress import Progress
from zoo.contract.samples import Dataset, Source
from zoo.data.cache import CachedPixels
from zoo.data.cohort import Cohort, usable_pool
from zoo.data.familiar import summarise, unfamiliar
from zoo.data.lungs import lung_masks
from zoo.harness.data import RunData, as_external, decode, decode_laterals
from zoo.harness.folder import RunFolder
from zoo.harness.plan import sizes_of
from zoo.harness.records import External, Row, Run
from zoo.harness.samples import DataFiles, Samples
from zoo.harness.suite import Suite
from zoo.harness.swaps import draw_swaps, save_swaps
from zoo.harness.truth import data_digest
from zoo.registry.discovery import Registry
from zoo.storage.files import replacing, write_text
from zoo.storage.names import digest


@dataclass(frozen=True)
class Decoded:
    """A data set with its split, and its samples' lateral views if a row wants them."""

    cohort: Cohort
    laterals: tuple[CachedPixels, np.ndarray] | None = None


@dataclass(frozen=True)
class AllDecoded:
    main: Decoded
    pool: tuple[Dataset, CachedPixels] | None
    externals: Sequence[tuple[External, Decoded]]


def decode_the_rest(
    cohort: Cohort,
    data: RunData,
    rows: Sequence[Row],
    sizes: Collection[int],
    suite: Suite,
    registry: Registry,
    progress: Progress,
) -> AllDecoded:
    """The lateral views, the pool and the external data, as far as the rows need them."""

    def with_laterals(its: Cohort, sources: Sequence[Source]) -> Decoded:
        return Decoded(its, decode_laterals(sources, its, rows, sizes, suite, registry, progress))

    externals = []
    for source, dataset in zip(suite.external, data.externals, strict=True):
        pixels = decode(dataset, sizes, suite, progress)
        external, its = as_external(cohort, dataset, pixels, suite.rename, registry)
        externals.append((external, with_laterals(its, [source])))
    pool_sizes = sizes_of(row for row in rows if registry.find(row.method).spec.uses_pool)
    pool = (data.pool, decode(data.pool, pool_sizes, suite, progress)) if data.pool and pool_sizes else None
    return AllDecoded(with_laterals(cohort, suite.data_sources()), pool, externals)


def save_data(
    folder: RunFolder, run: Run, decoded: AllDecoded, rows: Sequence[Row], suite: Suite, progress: Progress
) -> tuple[Run, list[DataFiles], list[DataFiles]]:
    """Returns the run as it then stands, its folds and its external data."""
    main, pool, externals = decoded.main, decoded.pool, decoded.externals
    pixels, notes = main.cohort.prepared, list(run.notes)
    shared = _data_files(folder, folder.truth_file, main, rows, suite, progress)
    usable, data = usable_pool(main.cohort, *pool) if pool else None, data_digest(run.truth, pixels.keys)
    folds = []
    for index, roles in enumerate(run.roles):
        from_pool = None if usable is None else np.flatnonzero(usable[index])
        fold = replace(shared, roles=folder.save_roles(roles, from_pool), digest=digest(data, roles))
        if pool:
            fold = replace(fold, pool=pool[1].folder, pool_digest=digest(np.sort(pool[1].keys[from_pool])))
        folds.append(fold)
    notes += _pool_notes(pool[1], usable) if pool else ()

    if suite.swap_test and not pixels.has_scans:
        folds, note = _with_swaps(folder, run, folds)
        notes.append(note)

    # The saved models are the first fold's.
    summary = None if suite.evaluate else summarise(pixels, np.flatnonzero(run.roles[0] == "train"))
    if summary:
        write_text(folder.familiar_file, json.dumps(summary))

    def far_outside(cohort: Cohort) -> Iterator[str]:
        test = np.flatnonzero(cohort.roles[0] == "test")
        if summary and (count := sum(map(bool, unfamiliar(summary, cohort.prepared, test)))):
            yield f"Unlike the training images, but still scored: {count:,} of {len(test):,} test samples."

    abroad = [
        _data_files(folder, folder.external_file(each.key), its, rows, suite, progress)
        for each, its in externals
    ]
    run = replace(
        run,
        notes=(*notes, *far_outside(main.cohort)),
        externals=tuple(
            replace(each, notes=(*each.notes, *far_outside(its.cohort))) for each, its in externals
        ),
        folds=tuple(fold.roles.stem for fold in folds),
        swaps=tuple(fold.swaps.stem if fold.swaps else "" for fold in folds),
    )
    return run, folds, abroad


def _data_files(
    folder: RunFolder, truth: Path, decoded: Decoded, rows: Sequence[Row], suite: Suite, progress: Progress
) -> DataFiles:
    cohort, running = decoded.cohort, [row for row in rows if row.status == "ok"]
    roles, find_lungs = folder.save_roles(cohort.roles[0]), suite.lungs == "found"
    files, digests = DataFiles(truth, cohort.prepared.folder, roles, suite.window, find_lungs), {}
    if any("lungs" in row.images for row in running):
        skip = suite.skips_unreadable()
        masks = lung_masks(cohort.prepared, find_all=find_lungs, skip_unreadable=skip, progress=progress)
        digests["lungs"] = digest(masks.maps.keys)
    if decoded.laterals or any(row.pretrained for row in running):
        arrays = {
            "files": np.array([os.fsencode(each.files[0].absolute()) for each in cohort.dataset.samples])
        }
        if decoded.laterals:
            views, positions = decoded.laterals
            arrays |= {"lateral_pixels": np.array(str(views.folder)), "lateral_rows": positions}
            digests["lateral"] = digest(views.keys, positions)
        files = replace(files, further=folder.private / "inputs" / f"{digest(*arrays.values())}.npz")
        with replacing(files.further or Path()) as draft:
            np.savez_compressed(draft, **arrays)
    return replace(files, image_digests=digests)


def _with_swaps(folder: RunFolder, run: Run, folds: Sequence[DataFiles]) -> tuple[list[DataFiles], str]:
    samples, done, drawn, implausible = Samples.open(folds[0], run.truth), [], 0, 0
    for fold, roles in zip(folds, run.roles, strict=True):
        swaps, looked_at, unusable = draw_swaps(
            samples, run.truth, np.flatnonzero(roles == "test"), len(folds)
        )
        drawn, implausible = drawn + looked_at, implausible + unusable
        if swaps:
            name = digest(swaps.lungs, swaps.chests, swaps.label, swaps.masks)
            fold = replace(fold, swaps=folder.private / "swaps" / f"{name}.npz")
            save_swaps(folder.private / "swaps" / f"{name}.npz", swaps)
        done.append(fold)
    return done, (
        f"The swap test drew {drawn:,} test images, less {implausible:,} with implausible lung masks."
    )


def _pool_notes(pixels: CachedPixels, usable: np.ndarray) -> Iterator[str]:
    yield (
        f"The pool has {usable.shape[1]:,} unlabelled samples. Left out as copies or patients of "
        f"validation or test data: {'up to ' * (len(usable) > 1)}{(~usable).sum(axis=1).max():,}."
    )
    yield from (f"In the pool: {note}" for note in pixels.notes)
