"""The lateral view that goes with a frontal one, for methods that look at both."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from zoo.contract.samples import LayoutSpec, Sample, Source
from zoo.data.reading.sources import read_data
from zoo.data.reading.views import is_lateral
from zoo.data.reading.words import name_key


def pair_laterals(samples: Sequence[Sample], among: Iterable[Sample]) -> list[Sample | None]:
    """For each sample that is not lateral itself, the first lateral image of its patient's same study."""
    laterals = {
        _study(each): each
        for each in sorted(among, key=lambda sample: sample.id, reverse=True)
        if "study" in each.columns and _is_lateral(each)
    }
    return [None if _is_lateral(sample) else laterals.get(_study(sample)) for sample in samples]


def lateral_views(
    sources: Sequence[Source], layouts: Sequence[LayoutSpec], samples: Sequence[Sample]
) -> list[Sample | None]:
    """For samples that were read from these sources. They are read again, with every view."""
    whole = [
        replace(
            source,
            views="all",
            where={name: value for name, value in source.where.items() if "view" not in name_key(name)},
            cap=None,
        )
        for source in sources
    ]
    renamed = [old for source in sources for old in source.rename]
    return pair_laterals(samples, read_data(whole, layouts, need_labels=False, other_classes=renamed).samples)


def _is_lateral(sample: Sample) -> bool:
    return is_lateral(sample.columns.get("view", ""))


def _study(sample: Sample) -> tuple[str | None, ...]:
    return sample.columns.get("source"), sample.group, sample.columns.get("study")
