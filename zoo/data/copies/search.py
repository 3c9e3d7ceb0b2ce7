"""The search for near copies: describe every image, shortlist its neighbours, confirm each on fine detail."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.data.copies.candidates import Describer, best_poses, nearest
from zoo.data.copies.confirm import COARSE, OUTLINE, align, confirm
from zoo.data.copies.framing import frames_of
from zoo.data.grouping import places_among_equals

_BATCH, _FINE_BATCH = 32, 8
"""Small enough for the arrays to stay in the processor's cache."""
_MOST_THREADS = 8
_LEARNT_FROM = 1000
_FEWEST_ALIGNED, _MOST_ALIGNED, _PAIRS = 4, 12, 120_000
"""Four candidates a view find slight crops. Small data sets can afford more, which also find deep ones."""
_CONFIRMED = 2
"""Candidates of each image. One true link joins it to its set, and look-alikes are slow to refute."""


@dataclass(frozen=True)
class _Views:
    """Each image whole, and once more without its padding if it may have some. In the images' order."""

    owners: np.ndarray
    frames: np.ndarray
    outlines: np.ndarray
    thumbnails: np.ndarray


def near_copies(
    queries: Inputs, references: Inputs, barred: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(query, reference, likeness) of the confirmed pairs. `barred` is as for `nearest`."""
    nothing = np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32)
    if not len(queries) or not len(references):
        return nothing
    theirs = _views(references, progress)
    ours = theirs if queries is references else _views(queries, progress)
    query, reference, poses, signs = _roughly_aligned(ours, theirs, references.keys, barred, progress)
    if not len(query):
        return nothing
    one, other = ours.owners[query], theirs.owners[reference]

    def confirm_batch(batch: slice) -> tuple[np.ndarray]:
        images = queries.images(one[batch]), references.images(other[batch])
        frames = ours.frames[query[batch]], theirs.frames[reference[batch]] @ poses[batch]
        return (confirm(images, frames, signs[batch]),)

    (likeness,) = _in_batches(confirm_batch, len(query), progress, "Confirming copies", _FINE_BATCH)
    return one[likeness > 0], other[likeness > 0], likeness[likeness > 0]


def _views(images: Inputs, progress: Progress) -> _Views:
    def view_batch(batch: slice) -> tuple[np.ndarray, ...]:
        pixels = images.images(batch)
        owners, frames = frames_of(pixels)
        return (
            owners + batch.start,
            frames,
            *(level.thumbnails(pixels[owners], frames) for level in (OUTLINE, COARSE)),
        )

    return _Views(*_in_batches(view_batch, len(images), progress, "Looking at images"))


def _roughly_aligned(
    ours: _Views, theirs: _Views, their_keys: np.ndarray, barred: np.ndarray, progress: Progress
) -> list[np.ndarray]:
    """The views whose thumbnails agree, as `best_poses` gives them: the best few for each image."""
    by_content = np.argsort(their_keys[theirs.owners], kind="stable")
    describer = Describer.learn(theirs.thumbnails[by_content[:_LEARNT_FROM]])

    def describe(views: _Views) -> list[np.ndarray]:
        return _in_batches(
            lambda batch: describer.describe(views.thumbnails[batch]),
            len(views.owners),
            progress,
            "Describing images",
        )

    their_harmonics, their_vectors = described = describe(theirs)
    our_harmonics, our_vectors = described if ours is theirs else describe(ours)
    matches, similarities = nearest(
        our_vectors, their_vectors, theirs.owners.searchsorted(barred[ours.owners]), progress
    )
    count = min(max(_PAIRS // len(matches), _FEWEST_ALIGNED), _MOST_ALIGNED)

    def align_batch(batch: slice) -> tuple[np.ndarray, ...]:
        query, reference, poses, signs = best_poses(
            our_harmonics[batch], their_harmonics, matches[batch], similarities[batch], count
        )
        query += batch.start
        for level, fixed, moving in (
            (OUTLINE, ours.outlines, theirs.outlines),
            (COARSE, ours.thumbnails, theirs.thumbnails),
        ):
            pair = fixed[query].astype(np.float32), moving[reference] * signs[:, None, None]
            alive, poses, correlations = align(*pair, poses, level.least)
            query, reference, signs = query[alive], reference[alive], signs[alive]
        return query, reference, poses, signs, correlations

    *found, correlations = _in_batches(align_batch, len(matches), progress, "Aligning candidates")
    pairs = ours.owners[found[0]] * len(their_keys) + theirs.owners[found[1]]
    order = np.lexsort((-correlations, ours.owners[found[0]]))
    best = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    best = best[places_among_equals(ours.owners[found[0][best]]) < _CONFIRMED]
    return [column[best] for column in found]


def _in_batches(
    work: Callable[[slice], tuple[np.ndarray, ...]],
    count: int,
    progress: Progress,
    title: str,
    size: int = _BATCH,
) -> list[np.ndarray]:
    """The batches' arrays, joined. BLAS cannot share out such small products, so threads share batches."""
    batches, results = [slice(start, start + size) for start in range(0, count, size)], []
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS))
    with threadpool_limits(1, "blas"), pool:
        for batch, result in zip(batches, pool.map(work, batches), strict=True):
            results.append(result)
            progress(title, min(batch.stop, count), count)
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]
