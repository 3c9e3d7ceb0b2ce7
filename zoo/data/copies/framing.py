"""Where the picture lies within an image that was padded, or turned on a plain canvas."""

import numpy as np

from zoo.data.copies.detail import points, shrink

_SIZE = 64
_FILL_SHARE = 0.015
"""Of the image: a grey that is flat over this much may be padding."""
_FILL_TOLERANCE = 2
"""Grey levels, for compression noise."""
_LEAST_CONTENT = 0.1
_WIDENING = 1.04
"""Makes up for the rim that counts as padding, and for the corners that a turn cuts off."""
_LEAST_CHANGE = 0.05
"""A frame nearer than this to the whole image's adds nothing: the search allows for as much."""


def frames_of(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(image, frame) for every whole image, and also for the content of each that has a plain surround.

    Padding cannot be told from a dark background, so such an image is searched both ways.
    """
    content = _content(images).reshape(len(images), -1).astype(np.float32)
    at = points(_SIZE)
    moments = (content @ (at[:, None] * at).reshape(9, -1).T).reshape(-1, 3, 3)
    padded = np.flatnonzero(moments[:, 2, 2] >= _LEAST_CONTENT * _SIZE**2)
    moments = moments[padded] / moments[padded, 2:, 2:]
    centres = moments[:, :2, 2]
    # A square's variance is a third, so this frame turns any parallelogram back into the square.
    variances, axes = np.linalg.eigh(3 * (moments[:, :2, :2] - centres[:, :, None] * centres[:, None]))
    whole = np.tile(np.eye(3, dtype=np.float32), (len(images), 1, 1))
    frames = whole[padded]
    frames[:, :2, :2], frames[:, :2, 2] = axes * np.sqrt(variances)[:, None] @ axes.mT, centres
    differs = abs(frames - np.eye(3)).max(axis=(1, 2)) > _LEAST_CHANGE
    frames[:, :2, :2] *= _WIDENING
    owners = np.concatenate([np.arange(len(images)), padded[differs]])
    order = np.argsort(owners, kind="stable")
    return owners[order], np.concatenate([whole, frames[differs]])[order]


def _content(images: np.ndarray) -> np.ndarray:
    """What lies between pixels that are clear of every grey that fills a flat area."""
    small, corners = shrink(images, _SIZE), images[:, ::2, ::2]
    flat = (
        (corners == images[:, 1::2, ::2])
        & (corners == images[:, ::2, 1::2])
        & (corners == images[:, 1::2, 1::2])
    )
    plain = np.zeros(small.shape, bool)
    for marks, greys, values in zip(plain, small, map(np.extract, flat, corners, strict=True), strict=True):
        for fill in np.flatnonzero(np.bincount(values) >= _FILL_SHARE * _SIZE**2).tolist():
            marks |= abs(greys - fill) <= _FILL_TOLERANCE
    # One pixel more, or the line where two fills meet would count as content.
    for side in (plain, plain.mT):
        side[:, 1:] |= side[:, :-1]
        side[:, :-1] |= side[:, 1:]
    return _spanned(~plain) | _spanned(~plain.mT).mT


def _spanned(marked: np.ndarray) -> np.ndarray:
    """Each row from its first mark to its last."""
    before, after = (side.argmax(axis=2, keepdims=True) for side in (marked, marked[:, :, ::-1]))
    columns = np.arange(marked.shape[-1])
    return (columns >= before) & (columns[::-1] >= after) & marked.any(axis=2, keepdims=True)
