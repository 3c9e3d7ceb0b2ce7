"""Which samples train, validate and test. No group is ever on two sides."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from zoo.contract.class_names import looks_like_id_or_free_text
from zoo.contract.errors import InputError, listing, suggestion
from zoo.data.grouping import Queues, group_keys, plain_ids, seeded_ranks
from zoo.storage.names import digest

ROLE = np.dtype("U8")
HOLD_OUT_PARTS = 5
VALIDATION_PARTS = 8
"""An eighth of what is not test data validates, which makes the default split 70 / 10 / 20."""
TINY_VALIDATION, TINY_VALIDATION_SHARE = 50, 0.1
"""A given validation part is tiny when it is below both this count and this share of non-test samples."""
FEWEST_GROUPS = 3
"""One each for training, validation and test."""
MOST_HELD_OUT_VALUES = 50
"""Each is a fold to train, so a column of ids is refused."""
FEWEST_NAMED = 10
"""Patients that a held-out value needs to be named in public."""
_IGNORED = "The data's own split was ignored, so scores do not compare with published ones."


@dataclass(frozen=True)
class SplitOptions:
    folds: int = 1
    seed: int = 0
    resplit: bool = False
    """Ignore the split that the data comes with."""
    train_share: Mapping[str, float] = field(default_factory=dict)
    """The share of a class's training samples to keep. A smaller share keeps a subset of a larger one."""
    group_copies: bool = True
    hold_out: str | None = None
    """A column, such as the site, whose every value is the test set of one fold."""


@dataclass(frozen=True)
class Population:
    """All that a split may depend on. The arrays have a row for each sample."""

    classes: tuple[str, ...]
    multilabel: bool
    labels: np.ndarray
    groups: np.ndarray
    keys: np.ndarray
    """uint64 hashes of the stored pixels. They do the shuffling, so names, order and window play no part."""
    given: np.ndarray
    """The role that the data gives, or "" where it gives none."""
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Only the one that `hold_out` names plays a part."""


@dataclass(frozen=True)
class Split:
    roles: np.ndarray
    """(folds, samples) of "train", "val", "test" or "excluded"."""
    leaked_from: np.ndarray
    """(samples,) the given role of those left out because they leak; "" for the others."""
    name: str
    """Equal for the hold-out and the five folds that start with it; different for any other split."""
    notes: tuple[str, ...] = ()


class CannotSplit(InputError):
    """The options are sound, but the data is too small or too leaky for them."""


def split(population: Population, options: SplitOptions) -> Split:
    _check_options(population.classes, options)
    if len(population.classes) < (1 if population.multilabel else 2):
        raise CannotSplit("The data has too few classes to train on, so it was not split.")
    if options.hold_out:
        return _split_by_column(population, options, options.hold_out)
    keep_given = not options.resplit and np.isin(population.given, ("val", "test")).any()
    return (_keep_split if keep_given else _make_split)(population, options)


def _check_options(classes: tuple[str, ...], options: SplitOptions) -> None:
    if options.folds < 1:
        raise InputError(f"--folds must be 1 or more, not {options.folds}.")
    for name, share in options.train_share.items():
        if name not in classes:
            raise InputError(f"train_share names the unknown class '{name}'. {suggestion(name, classes)}")
        if not 0 < share <= 1:
            raise InputError(f"train_share for '{name}' must be above 0 and at most 1, not {share}.")


def _make_split(population: Population, options: SplitOptions) -> Split:
    count = options.folds if options.folds > 1 else HOLD_OUT_PARTS
    _check_enough_groups(population, options.folds)
    queues = Queues.of(population.labels, population.groups, _ranks(population, options, "split"))
    parts = queues.assign_folds(count)
    roles = np.where(parts == np.arange(options.folds)[:, None], "test", "train").astype(ROLE)
    for fold in roles:
        fold[queues.following(fold == "test", VALIDATION_PARTS)] = "val"
        _reduce_training(population, options, fold)
        _check_parts(
            population, fold, "Add patients" + (", or use fewer --folds." if len(roles) > 1 else ".")
        )
    kind = f"{count}-fold cross-validation" if options.folds > 1 else "a 70 / 10 / 20 hold-out"
    notes = [f"The split is {kind}, stratified by label, with split seed {options.seed}."]
    if (population.given != "").any() and options.resplit:
        notes.append(_IGNORED)
    name = digest(population.keys, parts, roles[0], options.seed, dict(options.train_share))
    return Split(roles, np.full(len(parts), "", ROLE), name, (*notes, *_share_notes(options)))


def _split_by_column(population: Population, options: SplitOptions, column: str) -> Split:
    """A group that spans two values is tested under each, and its other samples then sit that fold out."""
    names, values = _values_to_hold_out(population, options, column)
    ranks = _ranks(population, options, "split")
    roles = np.where(values == np.arange(len(names))[:, None], "test", "train").astype(ROLE)
    spanning = np.zeros(len(values), bool)
    for fold in roles:
        leaks = find_leaks(fold, population.groups)
        fold[leaks] = "excluded"
        spanning |= leaks
        fold[_hold_out(population, ranks, fold == "train", VALIDATION_PARTS)] = "val"
        _reduce_training(population, options, fold)
        _check_parts(
            population, fold, f"Without one value of '{column}', the others must be enough to train."
        )
    # Notes are public, and a value may be an id or stand for a few people.
    shown = [
        f"{number + 1}: {name}"
        for number, name in enumerate(names)
        if len(np.unique(population.groups[values == number])) >= FEWEST_NAMED
        and not looks_like_id_or_free_text(name)
    ]
    notes = [
        f"Each of the {len(names)} values of '{column}' is the test set of one fold, in alphabetical order"
        + (f" ({'; '.join(shown)})." if shown else ".")
        + " Validation data comes from the fold's other values."
    ]
    if spanning.any():
        notes.append(
            f"Samples whose patient, or a copy of them, also has another value: {spanning.sum():,}. "
            "They are left out of the folds that test that value."
        )
    if (population.given != "").any():
        notes.append(_IGNORED)
    name = digest(population.keys, roles)
    return Split(roles, np.full(len(values), "", ROLE), name, (*notes, *_share_notes(options)))


def _values_to_hold_out(
    population: Population, options: SplitOptions, column: str
) -> tuple[list[str], np.ndarray]:
    """The values, and each sample's. Values that differ only in case, spaces or leading zeros are one."""
    if options.folds > 1:
        raise InputError("hold_out makes a fold of each value of its column, so drop --folds.")
    names = {name.casefold(): name for name in population.columns}
    if column.casefold() not in names:
        raise InputError(
            f"hold_out names the unknown column '{column}'. {suggestion(column, list(population.columns))}"
        )
    written = population.columns[names[column.casefold()]]
    cells = plain_ids(written)
    if missing := np.count_nonzero(cells == ""):
        raise InputError(
            f"hold_out needs a value of '{column}' for every sample, and {missing:,} of {len(cells):,} have "
            "none. Fill them in, or leave them out with --where."
        )
    distinct, firsts, values = np.unique(cells, return_index=True, return_inverse=True)
    if not 2 <= len(distinct) <= MOST_HELD_OUT_VALUES:
        raise InputError(
            f"hold_out needs a column with 2 to {MOST_HELD_OUT_VALUES} values, such as a site, and "
            f"'{column}' has {len(distinct):,}. Name another column, or use --folds."
        )
    return written[firsts].tolist(), values


def _keep_split(population: Population, options: SplitOptions) -> Split:
    if options.folds > 1:
        raise InputError(
            "This data comes with its own split, which --folds would discard. "
            "Add --resplit to cross-validate anyway, or drop --folds."
        )
    roles, ranks = population.given.astype(ROLE), _ranks(population, options, "split")
    notes = ["The split is the data's own."]
    if not (roles == "test").any():
        roles[roles == "val"] = "test"
        notes.append("It has no test part, so its validation part is the test set.")
    if (unsplit := roles == "").any():
        free = unsplit & ~np.isin(population.groups, population.groups[~unsplit])
        roles[unsplit] = "train"
        roles[_hold_out(population, ranks, free, HOLD_OUT_PARTS)] = "test"
        if (roles == "val").any():
            roles[_hold_out(population, ranks, free & (roles == "train"), VALIDATION_PARTS)] = "val"
        notes.append(f"{unsplit.sum():,} samples came without a split and were divided by label.")
    if not (roles == "train").any():
        raise CannotSplit("The data's own split has no training part. Add --resplit to make a new split.")

    leaks = find_leaks(roles, population.groups)
    leaked_from = np.where(leaks, roles, "")
    roles[leaks] = "excluded"
    if _validation_is_tiny(population, roles):
        had = np.count_nonzero(roles == "val")
        moved = _hold_out(population, ranks, roles == "train", VALIDATION_PARTS)
        roles[moved] = "val"
        lack = (
            f"Its validation part of {had:,} is too small to choose on"
            if had
            else "Validation data was lacking"
        )
        notes.append(f"{lack}, so {len(moved):,} training samples were moved there, by group.")
    _reduce_training(population, options, roles)
    mend = "Add patients, or add --resplit to make a new split."
    if leaks.any():
        mend = (
            f"{leaks.sum():,} samples had to go: they share a patient or an image with a later part. {mend}"
        )
    _check_parts(population, roles, mend)
    return Split(roles[None], leaked_from, digest(population.keys, roles), (*notes, *_share_notes(options)))


def _ranks(population: Population, options: SplitOptions, purpose: str) -> np.ndarray:
    """For each sample, its group's random rank."""
    return seeded_ranks(group_keys(population.groups, population.keys), digest(options.seed, purpose))


def _hold_out(population: Population, ranks: np.ndarray, among: np.ndarray, parts: int) -> np.ndarray:
    """The indices of one in `parts` of each class's groups, from those where `among` is true."""
    queues = Queues.of(population.labels[among], population.groups[among], ranks[among])
    return np.flatnonzero(among)[queues.assign_folds(parts) == 0]


def find_leaks(roles: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The samples whose group is also in a later part. Test samples always stay."""
    tested, validated = (np.isin(groups, groups[roles == role]) for role in ("test", "val"))
    return (tested & (roles != "test")) | (validated & (roles == "train"))


def _validation_is_tiny(population: Population, roles: np.ndarray) -> bool:
    labels = population.labels[roles == "val"]
    enough = min(TINY_VALIDATION, TINY_VALIDATION_SHARE * np.isin(roles, ("train", "val")).sum())
    can_be_scored = ((labels == 1).any(axis=0) & (labels == 0).any(axis=0)).any()
    return len(labels) < enough or not can_be_scored


def _reduce_training(population: Population, options: SplitOptions, roles: np.ndarray) -> None:
    """Exclude the tail of each reduced class, in an order that no share changes."""
    order = np.lexsort((population.keys, _ranks(population, options, "share")))
    order = order[roles[order] == "train"]
    for name, share in options.train_share.items():
        members = order[population.labels[order, population.classes.index(name)] == 1]
        roles[members[max(1, round(share * len(members))) :]] = "excluded"


def _share_notes(options: SplitOptions) -> list[str]:
    return [
        f"Training keeps {100 * share:g}% of the class {name}."
        for name, share in sorted(options.train_share.items())
        if share < 1
    ]


def _check_enough_groups(population: Population, folds: int) -> None:
    counting = "Images of one patient, and copies of one image, count once."
    found, needed = len(np.unique(population.groups)), max(folds, FEWEST_GROUPS)
    if found < needed:
        raise CannotSplit(
            f"Too few patients to split: there are {found}, and {needed} are needed. {counting} "
            + ("Use fewer --folds." if found >= FEWEST_GROUPS else "Add patients.")
        )
    if population.multilabel:
        return
    patients = (len(np.unique(population.groups[column == 1])) for column in population.labels.T)
    small = [
        f"{name}: {count}"
        for name, count in zip(population.classes, patients, strict=True)
        if count < FEWEST_GROUPS
    ]
    if small:
        raise CannotSplit(
            f"Too few patients to split: each class needs {FEWEST_GROUPS}. {counting} "
            f"Add patients to these classes, or leave them out with --classes:{listing(small)}"
        )


def _check_parts(population: Population, roles: np.ndarray, mend: str) -> None:
    for role, part in (("train", "training"), ("val", "validation"), ("test", "test")):
        if not (roles == role).any():
            raise CannotSplit(f"Too few patients to split: none is left for the {part} part. {mend}")
    learnable = (population.labels[roles == "train"] == 1).any(axis=0).sum()
    if learnable < (1 if population.multilabel else 2):
        raise CannotSplit(f"Too few patients to split: training is left with too few classes. {mend}")
