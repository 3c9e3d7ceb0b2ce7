"""The search for near copies: describe every image, shortlist its neighbours, confirm each on fine detail."""

import numpy as np

from zoo.contract.examples import Inputs
from zoo.contract.progress import Progress
from zoo.data.copies.candidates import Describer, nearest
from zoo.data.copies.confirm import confirm, thumbnails

_BATCH = 64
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
    likeness = np.zeros(len(query), np.float32)
    for batch in _batches(len(query)):
        progress("Confirming copies", batch.start, len(query))
        one, other = query[batch], reference[batch]
        images = queries.take(one), references.take(other)
        likeness[batch] = confirm((ours[one], theirs[other]), images, mirrored[batch])
    progress("Confirming copies", len(query), len(query))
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
