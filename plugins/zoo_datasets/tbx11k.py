"""TBX11K: `imgs/{health,sick,tb}`, with lists for the split and COCO boxes on the TB images.

`imgs/test` has no public labels, and `imgs/extra` holds other data sets.
"""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "TBX11K: Liu, Wu, Ban, Wang and Cheng, CVPR 2020."
CLASSES = ("health", "sick", "tb")
FRAME = (512, 512)
"""The released images' size, which the JSON files' boxes refer to."""


def detect(root: Path) -> bool:
    return all((root / "imgs" / name).is_dir() for name in CLASSES) and bool(_training_list(root))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    dataset = zoo.read_class_folders(root, replace(source, label_from=f"^imgs/({'|'.join(CLASSES)})/"))
    trained = zoo.read_names(_training_list(root) or root / "lists" / "TBX11K_train.txt")
    files = zoo.FileIndex(root)
    train = {found[0] for name in trained if (found := files.find(f"imgs/{name}"))}
    boxes = _boxes(root / "annotations" / "json")

    def described(sample: zoo.Sample) -> zoo.Sample:
        own = boxes.get(sample.id.removeprefix("imgs/"), set())
        is_annotated = own or (boxes and "tb" not in sample.labels)
        regions = zoo.Regions(tuple(sorted(own)), frame=FRAME) if is_annotated else None
        return replace(sample, split="train" if sample.id in train else "val", regions=regions)

    set_aside = (*dataset.set_aside, *files.set_aside(source))
    samples = tuple(map(described, dataset.samples))
    return replace(dataset, name="tbx11k", samples=samples, credit=CREDIT, set_aside=set_aside)


def _training_list(root: Path) -> Path | None:
    return zoo.find_table(root / "lists", "TBX11K_train")


def _boxes(folder: Path) -> dict[str, set[zoo.Box]]:
    boxes = defaultdict(set)
    for path in filter(
        Path.is_file, (folder / f"TBX11K_{part}.json" for part in ("train", "val", "trainval"))
    ):
        try:
            coco = json.loads(path.read_bytes())
            names = {image["id"]: image["file_name"] for image in coco.get("images", ())}
            for annotation in coco.get("annotations", ()):
                x, y, width, height = annotation["bbox"]
                boxes[names[annotation["image_id"]]].add(zoo.Box(x, y, x + width, y + height))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise zoo.InputError(f"{path} is not a whole COCO file. Download it again.") from error
    return boxes


LAYOUT = zoo.LayoutSpec("tbx11k", detect, read, "TBX11K X-rays for tuberculosis, with boxes")
