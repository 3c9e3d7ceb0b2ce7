"""Do a ViT's heat maps find a lesion whose place is known? The figures are in docs/methods.md.

python benchmark/vit_heatmaps.py COVID_QU_EX_FOLDER

Stripes are painted on the infection masks of COVID-19 images, and DeiT-T learns to tell painted images from
plain ones. The stripes are then its only evidence, so a good map must lie on them. No test image is read.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from sklearn.metrics import average_precision_score

import zoo
from zoo_baselines import FAST_VIT

BACKBONE = "deit_tiny_patch16_224.fb_in1k"
SIZE, GRID = 224, 14
TRAIN, VAL = slice(260), slice(-40, None)
"""Both from Train; the maps are scored on Val."""
TRAININGS: dict[str, zoo.Settings] = {
    "head only": {"tuned_stages": 0, "epochs": 0},
    "last 6 blocks": {},
    "every layer": {"freeze": False, "probe": False, "lr": 1e-4, "epochs": 2},
}


def read(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The images, and their masks as booleans."""
    names = sorted(file.name for file in (folder / "images").iterdir())
    images, masks = (
        np.array(
            [
                Image.open(folder / kind / name).convert("L").resize((SIZE, SIZE), Image.Resampling.BILINEAR)
                for name in names
            ]
        )
        for kind in ("images", "infection masks")
    )
    return images, masks > 127


def examples(images: np.ndarray, masks: np.ndarray, painted: np.ndarray) -> zoo.Examples:
    stripes = np.where(np.arange(SIZE) // 2 % 2, 30, -30)[:, None]
    pixels = (images + stripes * masks * painted[:, None, None]).clip(0, 255).astype(np.uint8)
    count = len(pixels)
    keys = np.random.default_rng(int(pixels.sum())).integers(2**62, size=count, dtype=np.uint64)
    inputs = zoo.Inputs(pixels, np.arange(count), np.ones(count, int), keys)
    return zoo.Examples(inputs, np.eye(2, dtype=np.int8)[painted], zoo.RegionSet.unannotated(count))


def token_by_token(method: zoo.BackboneMethod, images: np.ndarray) -> np.ndarray:
    """The rival map: three blocks from the end, each token less the mean token, times its own gradient."""
    stages = zoo.network_stages(method.network)
    value = method.normalise(torch.tensor(images)[:, None] / 255)
    for stage in stages[:-4]:
        value = stage(value)
    value = tokens = value.requires_grad_()
    for stage in stages[-4:]:
        value = stage(value)
    (gradient,) = torch.autograd.grad(value.diff().sum(), tokens)
    patches = tokens.detach()[:, 1:]
    heat = ((patches - patches.mean(dim=1, keepdim=True)) * gradient[:, 1:]).sum(dim=2).relu()
    return (heat / heat.amax(dim=1, keepdim=True) * value.detach().softmax(dim=1)[:, 1:]).numpy()


def main(data: Path, seed: int) -> None:
    images, masks = read(data / "Train" / "COVID-19")
    every_other = np.arange(len(images)) % 2
    train, val = (examples(images[part], masks[part], every_other[part]) for part in (TRAIN, VAL))
    images, masks = read(data / "Val" / "COVID-19")
    scored = examples(images, masks, np.ones(len(images), int)).inputs
    lesion = masks.reshape(len(masks), GRID, -1, GRID, SIZE // GRID).mean(axis=(2, 4)) > 0.5
    lesion = lesion.reshape(len(masks), -1)
    print(f"{len(lesion)} images; a map at chance has AU-PR {lesion.mean():.3f}")

    weights = Path(hf_hub_download(f"timm/{BACKBONE}", "model.safetensors"))
    shared = {**zoo.BackboneMethod.defaults, **FAST_VIT, "backbone": BACKBONE, "checkpoint": "last"}
    for training, changes in TRAININGS.items():
        method = zoo.BackboneMethod(
            {**shared, **changes}, zoo.Task(("plain", "painted"), False, ("painted",))
        )
        with tempfile.TemporaryDirectory() as checkpoints:
            method.fit(train, val, zoo.Context(seed, Path(checkpoints), weights))
        grad_cam = method.predict(scored).heatmaps
        assert grad_cam is not None
        rival = np.concatenate([token_by_token(method, some) for some in np.array_split(scored.images(), 8)])
        for name, maps in (("Grad-CAM", grad_cam.reshape(lesion.shape)), ("token by token", rival)):
            aupr = average_precision_score(lesion.ravel(), maps.ravel())
            inside = lesion[np.arange(len(maps)), maps.argmax(axis=1)].mean()
            print(f"{training:14} {name:15} AU-PR {aupr:.3f}, peak inside {inside:.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
