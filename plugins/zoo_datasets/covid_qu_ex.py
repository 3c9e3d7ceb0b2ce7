"""COVID-QU-Ex: `{Train,Val,Test}/CLASS/{images,infection masks,lung masks}/NAME.png`.

Kaggle's download has two such trees. The larger has lung masks only, and the other repeats a part of its
images with infection masks too.
"""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = (
    "COVID-QU-Ex: Tahir, Chowdhury et al., Computers in Biology and Medicine 2021; "
    "infection masks by Degerli et al."
)
TREES = ("Lung Segmentation Data", "Infection Segmentation Data")


def detect(root: Path) -> bool:
    return _is_tree(root) or all(_tree(root / name) for name in TREES)


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    """Infection masks become regions. Lung masks are anatomy, and never a target."""
    trees = [tree for name in TREES if (tree := _tree(root / name))]
    if _is_tree(root) or len(trees) < 2:
        return _read_tree(root, root, source)
    whole, marked = (_read_tree(tree, root, source) for tree in trees)
    twins = {_identity(sample): sample for sample in marked.samples}
    samples, set_aside = [], [*whole.set_aside, *marked.set_aside]
    for sample in whole.samples:
        if twin := twins.pop(_identity(sample), None):
            set_aside.append(zoo.SetAside(twin.id, "repeats an image of the larger tree"))
        samples.append(replace(sample, regions=twin.regions) if twin else sample)
    return replace(whole, samples=(*samples, *twins.values()), set_aside=tuple(set_aside))


def _identity(sample: zoo.Sample) -> tuple[object, ...]:
    return sample.labels, sample.files[0].name, sample.files[0].stat().st_size


def _tree(folder: Path) -> Path | None:
    return next(filter(_is_tree, (folder, folder / folder.name)), None)


def _is_tree(root: Path) -> bool:
    return all((root / "Train" / name / "images").is_dir() for name in ("COVID-19", "Non-COVID", "Normal"))


def _read_tree(root: Path, top: Path, source: zoo.Source) -> zoo.Dataset:
    dataset = zoo.read_class_folders(root, source)
    # There is no table, so the masks say which images and masks a whole download has.
    files = zoo.FileIndex(root)
    for mask in sorted(root.glob("*/*/* masks/[!.]*.png")):
        files.find(mask.parent.with_name("images").joinpath(mask.name).relative_to(root).as_posix())
    set_aside = (*dataset.set_aside, *files.set_aside(source))
    samples = tuple(
        replace(each, id=(root.relative_to(top) / each.id).as_posix()) for each in dataset.samples
    )
    return replace(dataset, name="covid-qu-ex", samples=samples, credit=CREDIT, set_aside=set_aside)


LAYOUT = zoo.LayoutSpec(
    "covid-qu-ex",
    detect,
    read,
    "COVID-QU-Ex X-rays, with infection masks",
    draws_on=("radiography", "rsna", "padchest"),
)
