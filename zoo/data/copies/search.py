"""The search for near copies: describe every image, shortlist its neighbours, confirm each on fine detail."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.data.copies.candidates import Describer, nearest
from zoo.data.copies.confirm import confirm, thumbnails
from zoo.data.pixels.stocking import usable_cores

_BATCH = 64
_MOST_THREADS = 8
_LEARNT_FROM = 1000


def near_copies(
    queries: Inputs, references: Inputs, barred: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(query, reference, likeness) of the confirmed pairs. `barred` is as for `nearest`."""
    if not len(queries) or not len(references):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32)
    theirs = _thumbnails(references, progress)
    ours = theirs if queries is references else _thumbnails(queries, progress)
    describer = Describer.learn(theirs[np.argsort(references.keys)[:_LEARNT_FROM]])
    described = _describe(describer, theirs)
    query, reference, mirrored = nearest(
        described if ours is theirs else _describe(describer, ours), described, barred, progress
    )

    def confirm_batch(batch: slice) -> np.ndarray:
        one, other = query[batch], reference[batch]
        return confirm(
            (ours[one], theirs[other]), (queries.take(one), references.take(other)), mirrored[batch]
        )

    likeness, batches = np.zeros(len(query), np.float32), _batches(len(query))
    # These products are too small for BLAS to share out, so the cores take a batch each.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        for batch, confirmed in zip(batches, pool.map(confirm_batch, batches), strict=True):
            likeness[batch] = confirmed
            progress("Confirming copies", min(batch.stop, len(query)), len(query))
    return query[likeness > 0], reference[likeness > 0], likeness[likeness > 0]


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, count, _BATCH)]


def _thumbnails(images: Inputs, progress: Progress) -> np.ndarray:
    made = []
    for batch in _batches(len(images)):
        made.append(thumbnails(images.images(batch)))
        progress("Describing images", min(batch.stop, len(images)), len(images))
    return np.concatenate(made)


def _describe(describer: Describer, thumbnails: np.ndarray) -> np.ndarray:
    return np.concatenate([describer.describe(thumbnails[batch]) for batch in _batches(len(thumbnails))])
