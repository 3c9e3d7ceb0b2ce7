"""A swap test made unlike the board's, so that a model cannot have trained on its kind of picture.

python benchmark/other_swap.py COVID_QU_EX_FOLDER/Test RUN/models/dino-lungs

Each lung is warped, row by row, into the outline of the chest's own lung, and takes that lung's brightness
and contrast. The edge is hard. So only the pattern inside moves, and the model finds the lungs again itself.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates

import zoo

IMAGES_A_CLASS = 100


def single_lungs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Parted at the emptiest column of the middle half."""
    columns = np.flatnonzero(mask.any(axis=0))
    middle = np.arange(*np.quantile(columns[[0, -1]], [0.25, 0.75]).astype(int))
    is_left = np.arange(mask.shape[1]) < middle[mask[:, middle].sum(axis=0).argmin()]
    return mask & is_left, mask & ~is_left


def swapped(image: np.ndarray, mask: np.ndarray, chest: np.ndarray, chest_mask: np.ndarray) -> np.ndarray:
    result = chest.astype(float)
    for source, target in zip(single_lungs(mask), single_lungs(chest_mask), strict=True):
        source_rows, target_rows = (np.flatnonzero(lung.any(axis=1)) for lung in (source, target))
        matching = source_rows[np.linspace(0, len(source_rows) - 1, len(target_rows)).round().astype(int)]
        for source_row, row in zip(matching, target_rows, strict=True):
            across = np.linspace(*np.flatnonzero(source[source_row])[[0, -1]], target[row].sum())
            result[row, target[row]] = map_coordinates(image[source_row], [across], float, order=1)
    pasted, own = result[chest_mask], chest[chest_mask]
    result[chest_mask] = (pasted - pasted.mean()) / pasted.std() * own.std() + own.mean()
    return result.clip(0, 255).round().astype(np.uint8)


def main(data: Path, models: list[Path]) -> None:
    rng = np.random.default_rng(0)
    files = [
        file
        for folder in sorted(data.glob("*/images"))
        for file in rng.permutation(np.array(sorted(folder.iterdir())))[:IMAGES_A_CLASS]
    ]
    labels = np.array([file.parents[1].name for file in files])
    images = np.array([Image.open(file).convert("L") for file in files])
    masks = zoo.find_lungs(images, ct=False)
    is_other = ~np.eye(len(files), dtype=bool)
    is_same_class = labels[:, None] == labels
    for kind, allowed in (("across classes", ~is_same_class), ("within a class", is_same_class & is_other)):
        chests = np.array([rng.choice(np.flatnonzero(row)) for row in allowed])
        with tempfile.TemporaryDirectory() as folder:
            pictures = [Path(folder) / f"{index:04}.png" for index in range(len(files))]
            for picture, *parts in zip(pictures, images, masks, images[chests], masks[chests], strict=True):
                Image.fromarray(swapped(*parts)).save(picture)
            for model in models:
                named = zoo.load_model(model).predict(pictures).to_pandas()["predicted"].to_numpy()
                print(
                    f"{model.name}, {len(files)} swaps {kind}: names the lungs' class in "
                    f"{np.mean(named == labels):.1%}, the chest's in {np.mean(named == labels[chests]):.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder with CLASS/images for each class")
    parser.add_argument("models", type=Path, nargs="+")
    main(**vars(parser.parse_args()))
