"""Arrays of images and labels in an `.npz`, as MedMNIST has them. They are unpacked into the cache."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.contract.errors import InputError
from zoo.data.reading.exchange.boxes import parsing
from zoo.data.reading.exchange.packed import MANIFEST, write_manifest
from zoo.data.reading.files.unpacking import Unpacker, unpacked
from zoo.data.reading.words import role_among_words, words

if TYPE_CHECKING:
    import numpy as np

_IMAGES, _LABELS = {"images", "image", "imgs", "x"}, {"labels", "label", "targets", "y"}
_ARRAYS = ".arrays"


def unpack(path: Path) -> Path:
    """The manifest of the unpacked images."""

    def write(unpacker: Unpacker) -> None:
        unpacker.extract(path, into=_ARRAYS)  # From there they are mapped, so none has to fit in memory.
        with parsing(path, "npz"):
            write_manifest(unpacker, list(_rows(path, unpacker)))
        shutil.rmtree(unpacker.folder / _ARRAYS)

    return unpacked([path], path.stem, write) / MANIFEST


def _rows(path: Path, unpacker: Unpacker) -> Iterator[dict[str, str]]:
    import numpy as np

    arrays = sorted((unpacker.folder / _ARRAYS).glob("*.npy"))
    images, labels = (
        {role_among_words(each.stem): each for each in arrays if named & set(words(each.stem))}
        for named in (_IMAGES, _LABELS)
    )
    if not images or images.keys() - labels.keys():
        raise InputError(
            f"{path} holds the arrays {', '.join(each.stem for each in arrays) or 'of nothing'}. It needs "
            "`images` and `labels`, or `train_images`, `train_labels` and the like for each part."
        )
    for role, file in images.items():
        stack, said = np.load(file, mmap_mode="r"), np.load(labels[role])
        if stack.ndim not in (3, 4) or len(stack) != len(said):
            raise ValueError(f"{file.stem} is not a stack of images with a label each")
        unpacker.check_room(len(stack), 0)
        for number, (pixels, label) in enumerate(
            zip(stack, said.reshape(len(said), -1).tolist(), strict=True)
        ):
            row = {"path": _write(pixels, f"{role or 'images'}/{number}", unpacker), "split": role or ""}
            if len(label) == 1:
                yield row | {"label": str(label[0])}
            else:
                yield row | {"label": str([at for at, value in enumerate(label) if value])}


def _write(pixels: np.ndarray, name: str, unpacker: Unpacker) -> str:
    """The path of a picture, or of a folder with a volume's slices."""
    import numpy as np
    from PIL import Image

    if pixels.ndim == 3 and 1 in (pixels.shape[0], pixels.shape[2]):
        pixels = pixels[0] if pixels.shape[0] == 1 else pixels[..., 0]
    elif pixels.ndim == 3 and pixels.shape[0] == 3:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        for number, plane in enumerate(pixels):
            _write(plane, f"{name}/slice_{number}", unpacker)
        return name
    if pixels.dtype != np.uint8:
        pixels = (pixels.mean(axis=2) if pixels.ndim == 3 else pixels).astype(np.float32)
    name += ".png" if pixels.dtype == np.uint8 else ".tif"
    Image.fromarray(np.asarray(pixels)).save(unpacker.place(name, 0), compress_level=1)
    return name
