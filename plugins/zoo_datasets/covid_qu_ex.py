"""COVID-QU-Ex: `{Train,Val,Test}/CLASS/{images,infection masks,lung masks}/NAME.png`."""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = (
    "COVID-QU-Ex: Tahir, Chowdhury et al., Computers in Biology and Medicine 2021; "
    "infection masks by Degerli et al."
)


def detect(root: Path) -> bool:
    return all((root / "Train" / name / "images").is_dir() for name in ("COVID-19", "Non-COVID", "Normal"))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    """Infection masks become regions. Lung masks are anatomy, and never a target."""
    dataset = zoo.read_class_folders(root, source)
    # There is no table, so the masks say which images and masks a whole download has.
    files = zoo.FileIndex(root)
    for mask in sorted(root.glob("*/*/* masks/[!.]*.png")):
        files.find(mask.parent.with_name("images").joinpath(mask.name).relative_to(root).as_posix())
    set_aside = (*dataset.set_aside, *files.set_aside(source))
    return replace(dataset, name="covid-qu-ex", credit=CREDIT, set_aside=set_aside)


LAYOUT = zoo.LayoutSpec("covid-qu-ex", detect, read, "COVID-QU-Ex X-rays, with infection masks")
