"""The swap test's images: one test image's lungs in another patient's chest. Every row gets the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import xxhash

from zoo.contract.examples import Inputs, Prediction
from zoo.data.lungs import onto_chests, swap_lungs
from zoo.harness.predictions import TRAIN_AGAIN
from zoo.harness.records import GroundTruth, Swaps
from zoo.harness.samples import Samples, Wants
from zoo.harness.stored import reading_arrays
from zoo.storage.files import replacing

MOST_PAIRS = 150
"""Over all folds. A pair is two swaps, and two in three pairs bring a swap within a class."""
PAIRS_A_TEST_IMAGE = 0.4
MASK_SIZE = 56
_PAIRS, _SAID = ("lungs", "chests", "label", "masks"), "predictions.npz"


def draw_swaps(
    samples: Samples, truth: GroundTruth, test: np.ndarray, folds: int
) -> tuple[Swaps | None, int, int]:
    """Also returns how many images were drawn, and how many of their lung masks were implausible.

    Each pair is swapped both ways, so that always naming the commonest class does not follow the lungs.
    """
    rng = np.random.default_rng(0)
    test = test[np.argsort(samples.pixels.source_keys[test])]  # So that the files' names play no part.
    pairs, classes = min(MOST_PAIRS // folds, round(PAIRS_A_TEST_IMAGE * len(test))), len(truth.classes)
    wanted = [(column, 1) for column in range(classes)] + [
        (column, 0) for column in range(classes * truth.multilabel)
    ]
    each = -(-2 * pairs // len(wanted))
    drawn = np.unique(
        np.concatenate([test[truth.labels[test, column] == value][:each] for column, value in wanted])
    )
    if not len(drawn):
        return None, 0, 0
    masks = samples.take(drawn).lungs()
    usable = rng.permutation(drawn[masks.plausible])
    chosen = np.array(list(_swaps(truth, usable, pairs, rng)), int).reshape(-1, 3)
    lungs, chests, label = chosen.T
    swaps = (
        Swaps(lungs, chests, label, masks.at(MASK_SIZE, np.searchsorted(drawn, lungs)))
        if len(chosen)
        else None
    )
    return swaps, len(drawn), len(drawn) - len(usable)


@dataclass(frozen=True)
class SwappedSamples:
    """Gives models their inputs as `Samples` does. All but the lungs is the chest's, its columns too."""

    samples: Samples
    swaps: Swaps

    def inputs(self, wants: Wants) -> Inputs:
        donors, hosts = self.samples.take(self.swaps.lungs), self.samples.take(self.swaps.chests)
        others = tuple(name for name in wants.images if name != "lungs")
        chests = hosts.inputs(replace(wants, images=others, originals=False))
        masks, chest_masks = (each.lungs().at(wants.size) for each in (donors, hosts))
        # At a few pixels across, a mask can vanish; the middle pixel then stands for it.
        for mask in (masks, chest_masks):
            mask[~mask.any(axis=(1, 2)), wants.size // 2, wants.size // 2] = True
        images = swap_lungs(donors.inputs(Wants(wants.size)).images(), masks, chests.images(), chest_masks)
        inputs = replace(_as_inputs(images), metadata=chests.metadata, extra=chests.extra)
        if "lungs" in wants.images:
            moved = _as_inputs(onto_chests(masks, masks, chest_masks) * np.uint8(255))
            inputs = inputs.with_extra("lungs", moved, np.arange(len(moved)))
        return inputs


def save_swaps(file: Path, swaps: Swaps) -> None:
    with replacing(file) as draft:
        np.savez_compressed(draft, **{name: getattr(swaps, name) for name in _PAIRS})


def load_swaps(file: Path) -> Swaps:
    with reading_arrays(file, TRAIN_AGAIN) as stored:
        return Swaps(*(stored[name] for name in _PAIRS))


def save_swap_prediction(folder: Path, swaps: Swaps, prediction: Prediction) -> None:
    parts = {"scores": prediction.scores, "decisions": prediction.decisions}
    arrays = {name: part for name, part in parts.items() if part is not None}
    np.savez_compressed(folder / _SAID, **{name: getattr(swaps, name) for name in _PAIRS}, **arrays)


def load_swap_prediction(folder: Path, probabilities: bool) -> Swaps:
    with reading_arrays(folder / _SAID, TRAIN_AGAIN) as stored:
        prediction = Prediction(stored.get("scores"), probabilities, stored.get("decisions"))
        return Swaps(**{name: stored[name] for name in _PAIRS}, prediction=prediction)


def _swaps(
    truth: GroundTruth, usable: np.ndarray, pairs: int, rng: np.random.Generator
) -> Iterator[tuple[int, int, int]]:
    """The lungs, the chest and the label of each. The classes take turns, and so do each class's images."""
    labels, groups, seen = truth.labels[usable], truth.groups[usable], set[tuple[int, int, int]]()
    turns = {
        column: cycle(np.flatnonzero(members == 1)) for column, members in enumerate(labels.T) if 1 in members
    }

    def partner(one: int, allowed: np.ndarray) -> list[int]:
        """One of the `allowed` images that is another patient's, if there is any."""
        return rng.permutation(np.flatnonzero(allowed & (groups != groups[one])))[:1].tolist()

    for number, column in enumerate(islice(cycle(turns), pairs)):
        one, label, turn = next(turns[column]), column if truth.multilabel else -1, number // len(turns) % 3
        found = [
            pair for other in partner(one, labels[:, column] == 0) for pair in ((one, other), (other, one))
        ]
        if found and turn:
            lungs, about = found[turn - 1][0], [column] if truth.multilabel else slice(None)
            alike = (labels[:, about] == labels[lungs, about]).all(axis=1)
            found += [(lungs, twin) for twin in partner(lungs, alike)]
        for lungs, chest in found:
            if (swap := (int(usable[lungs]), int(usable[chest]), label)) not in seen:
                seen.add(swap)
                yield swap


def _as_inputs(images: np.ndarray) -> Inputs:
    """With keys of their own, or stored activations of the unswapped images would be taken for theirs."""
    keys = np.array([xxhash.xxh3_64_intdigest(image.tobytes()) for image in images], np.uint64)
    return Inputs(images, np.arange(len(images)), np.ones(len(images), int), keys)
