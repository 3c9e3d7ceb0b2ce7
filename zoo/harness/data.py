"""All the data that a suite names: first read, then decoded and split."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from zoo.contract.errors import InputError
from zoo.contract.examples import UNKNOWN
from zoo.contract.progress import Progress
from zoo.contract.samples import Dataset, Source
from zoo.data.cache import CachedPixels, prepare
from zoo.data.cohort import Cohort, assemble, assemble_external
from zoo.data.phantoms import write_phantoms
from zoo.data.reading import check_usable, lateral_views, limit, read_data, read_unlabelled, shared_origin
from zoo.data.splits import SplitOptions
from zoo.harness.received import meeting_classes
from zoo.harness.records import External, Intake, Row, Run
from zoo.harness.samples import prepare_views
from zoo.harness.suite import Suite
from zoo.harness.truth import data_digest, truth_of
from zoo.registry.discovery import Registry
from zoo.storage.files import build_once, zoo_home
from zoo.storage.names import digest

SYNTHETIC = "This data is synthetic: generated phantoms. The ranking is no guide to real images."
SPLIT_VERSION = 2
"""Raise it when the same data gets other groups or roles. An earlier run then keeps those that it has."""


@dataclass(frozen=True)
class RunData:
    """As read: no pixel has been decoded."""

    dataset: Dataset
    pool: Dataset | None
    warnings: tuple[str, ...]
    paths: tuple[Path, ...]
    """What must never be written to."""
    externals: tuple[Dataset, ...] = ()
    found: int = 0
    """The samples and all that was set aside, before `--limit` or an evaluation chose among them."""

    @property
    def may_have_regions(self) -> bool:
        regions = (sample.regions for sample in self.dataset.samples)
        return not self.dataset.scans and any(each and (each.boxes or each.mask) for each in regions)


def read_run_data(suite: Suite, registry: Registry, progress: Progress, need_labels: bool) -> RunData:
    warnings = []
    if suite.data is None and not suite.sources:
        suite = suite.model_copy(update={"data": _phantoms(), "name": "phantoms"})
        warnings.append(SYNTHETIC)
    sources, externals = suite.data_sources(), read_externals(suite, registry, progress)
    models = [
        spec.received
        for row in suite.methods
        if row.method != "all"
        if (spec := registry.find(row.method).spec).received
    ]
    theirs = {name for each in externals for name in each.classes}
    theirs |= {name for each in models if each for name in each.classes}
    dataset = read_data(sources, registry.layouts, progress, need_labels=need_labels, other_classes=theirs)
    if need_labels and not suite.evaluate:
        check_usable(dataset)
    found = len(dataset.samples) + len(dataset.set_aside)
    if suite.limit and suite.limit < (whole := len(dataset.samples)):
        dataset = limit(dataset, suite.limit, suite.split_seed)
        warnings.append(f"A quick look: --limit took {len(dataset.samples):,} of the {whole:,} samples.")
    skip = suite.skips_unreadable()
    pool = read_unlabelled([suite.pool], "image", skip_unreadable=skip) if suite.pool else None
    paths = [source.path for source in (*sources, *suite.external)] + ([suite.pool] if suite.pool else [])
    dataset = replace(dataset, name=suite.name or dataset.name)
    return RunData(dataset, pool, tuple(warnings), tuple(paths), externals, found)


def read_externals(
    suite: Suite, registry: Registry, progress: Progress, absent: Sequence[Source] = ()
) -> tuple[Dataset, ...]:
    """Each gets a name that no other has, not even those of the run that are `absent` today."""
    main, externals = suite.data_sources()[0], list[Dataset]()
    for source in suite.external:
        external = read_data([_like_main(source, main)], registry.layouts, progress)
        taken = {each.name for each in (*absent, *suite.external) if each is not source}
        taken |= {each.name for each in externals}
        names = chain([external.name], (f"{external.name} ({number})" for number in count(2)))
        externals.append(replace(external, name=next(name for name in names if name not in taken)))
    return tuple(externals)


def with_externals_named(suite: Suite, data: RunData) -> Suite:
    """So that the run's own suite gives each the same name next time, whatever others come or go."""
    pairs = zip(suite.external, data.externals, strict=True)
    return suite.model_copy(update={"external": [replace(source, name=its.name) for source, its in pairs]})


def split_options(suite: Suite) -> SplitOptions:
    return SplitOptions(
        suite.folds, suite.split_seed, suite.resplit, suite.train_share, suite.group_copies, suite.hold_out
    )


def decode(dataset: Dataset, sizes: Iterable[int], suite: Suite, progress: Progress) -> CachedPixels:
    skip = suite.skips_unreadable()
    return prepare(dataset.samples, sizes, window=suite.window, skip_unreadable=skip, progress=progress)


def decode_laterals(
    sources: Sequence[Source],
    cohort: Cohort,
    rows: Sequence[Row],
    sizes: Iterable[int],
    suite: Suite,
    registry: Registry,
    progress: Progress,
) -> tuple[CachedPixels, np.ndarray] | None:
    """If a row wants them: the lateral views, and each sample's row among them, or -1."""
    if not (wanting := [row for row in rows if "lateral" in row.images and row.status == "ok"]):
        return None
    views = lateral_views(sources, registry.layouts, cohort.dataset.samples)
    if not any(views):
        raise InputError(
            f"{wanting[0].name} needs lateral views, and no sample of '{cohort.dataset.name}' has one. "
            "Give the data `study` and `view` columns, or leave that method out."
        )
    return prepare_views(views, sizes, suite.window, suite.skips_unreadable(), progress)


def decode_and_split(
    dataset: Dataset, sizes: Iterable[int], suite: Suite, progress: Progress, must: bool
) -> Cohort:
    """Unless it `must` split, data that cannot be split comes back with the reason."""
    pixels = decode(dataset, sizes, suite, progress)
    cohort = assemble(dataset, pixels, split_options(suite), progress, must_split=must)
    if pixels.unreadable and must:
        check_usable(cohort.dataset)
    return cohort


def matching_classes(ours: Sequence[str], theirs: Dataset, rename: Mapping[str, str]) -> dict[str, str]:
    """Their name to ours, for the classes that meet: in any spelling, or through `rename`."""
    if not (matches := meeting_classes(theirs.classes, ours, rename)):
        raise InputError(
            f"The external data '{theirs.name}' shares no class with the training data: it has "
            f"{', '.join(theirs.classes)}, and the models know {', '.join(ours)}. "
            "Map them with --rename THEIRS=OURS."
        )
    return matches


def as_external(
    cohort: Cohort, dataset: Dataset, pixels: CachedPixels, rename: Mapping[str, str], registry: Registry
) -> tuple[External, Cohort]:
    """Its truth is put in terms of the run's classes. Samples of other classes are left out."""
    ours, theirs = cohort.dataset, assemble_external(cohort, dataset, pixels)
    matches = matching_classes(ours.classes, dataset, rename)
    shared = tuple(name for name in ours.classes if name in matches.values())
    labels = np.full((len(theirs.labels), len(ours.classes)), UNKNOWN if ours.multilabel else 0, np.int8)
    for name in shared:
        merged = theirs.labels[:, [matches.get(each) == name for each in dataset.classes]]
        labels[:, ours.classes.index(name)] = np.where((merged == 1).any(axis=1), 1, merged.min(axis=1))
    notes = [*filter(None, [shared_origin(ours, dataset, registry.layouts)]), *pixels.notes, *theirs.notes]
    if not ours.multilabel and (unfit := (labels == 1).sum(axis=1) != 1).any():
        theirs = replace(theirs, split=replace(theirs.split, roles=np.where(unfit, "excluded", theirs.roles)))
        if not (theirs.roles == "test").any():
            raise InputError(
                f"No sample of the external data '{dataset.name}' can be scored: each is a copy of a "
                f"training or validation sample, or has not exactly one of {', '.join(shared)}. "
                "Give --external other data, or map its classes with --rename."
            )
        notes.append(f"Samples without exactly one of the shared classes left out: {unfit.sum():,}.")
    for side, classes, matched in (("here", dataset.classes, matches), ("in training", ours.classes, shared)):
        if unmatched := [name for name in classes if name not in matched]:
            notes.append(f"Classes found only {side}: {', '.join(unmatched)}.")
    truth = truth_of(theirs, dataset.name)
    truth = replace(truth, classes=ours.classes, multilabel=ours.multilabel, labels=labels)
    key = digest(truth.name, data_digest(truth, pixels.keys), theirs.roles[0])
    return External(truth, shared, tuple(notes), key, dataset.layout), theirs


def describe_run(cohort: Cohort, suite: Suite, data: RunData, findings: tuple[str, ...]) -> Run:
    truth, pixels = truth_of(cohort, cohort.dataset.name), cohort.prepared
    notes = [*filter(None, [suite.note]), *cohort.dataset.notes, *pixels.notes, *cohort.notes]
    if cohort.dataset.scans or not np.array_equal(pixels.keys, pixels.source_keys):
        notes.append(f"CT in Hounsfield units is shown in the window '{suite.window}'.")
    return Run(
        truth,
        cohort.roles,
        options=suite.board_options,
        scans=cohort.dataset.scans,
        has_patients=cohort.has_patients,
        lacks_some_patients=bool((cohort.patients == "").any()),
        warnings=data.warnings,
        findings=findings,
        notes=(*notes, *["FLOPs are for one slice."] * cohort.dataset.scans),
        credit=cohort.dataset.credit,
        identity=digest(
            data_digest(truth, pixels.keys), cohort.name_of_partition, *["evaluation"] * suite.evaluate
        ),
        pixels=digest(pixels.source_keys),
        split_version=SPLIT_VERSION,
        intake=_intake(cohort, suite, data.found),
    )


def _intake(cohort: Cohort, suite: Suite, found: int) -> Intake:
    dataset = cohort.dataset
    reasons = Counter(each.reason for each in dataset.set_aside)
    if (unchosen := found - len(dataset.samples) - reasons.total()) > 0:
        causes = {"beyond --limit": suite.limit, "not unseen test data": suite.evaluate}
        reasons[", or ".join(cause for cause, applies in causes.items() if applies)] = unchosen
    leaked = int((cohort.split.leaked_from != "").sum())
    return Intake(tuple(dataset.layout.split(" + ")), dict(reasons.most_common()), leaked, cohort.split.notes)


def _like_main(external: Source, main: Source) -> Source:
    """The command's switches for faulty files hold for external data too."""
    skips = {key: getattr(external, key) or getattr(main, key) for key in ("skip_missing", "skip_unreadable")}
    return replace(external, unit=external.unit or main.unit, **skips)


def _phantoms() -> Path:
    code = Path(write_phantoms.__code__.co_filename).read_bytes()
    return build_once(zoo_home() / "phantoms" / digest(code), write_phantoms) / "manifest.csv"
