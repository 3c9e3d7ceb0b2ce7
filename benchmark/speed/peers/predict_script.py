"""A tuned timm script that predicts a folder on the CPU: MODEL_FOLDER IMAGES WORKERS OUT.csv."""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from task import Images
from timm.data import create_loader


def main(model: Path, images: Path, workers: int, out: Path) -> None:
    info, files = json.loads((model / "model.json").read_text("utf-8")), sorted(images.iterdir())
    name, size = info["settings"]["backbone"], info["settings"]["size"]
    has_bfloat16 = torch.cpu._is_avx512_bf16_supported()  # Emulated, it is slower than float32.
    timm.layers.set_fused_attn(not has_bfloat16 or torch.cpu._is_amx_tile_supported())
    sized = {"img_size": size} if timm.get_pretrained_cfg(name).fixed_input_size else {}
    network = timm.create_model(name, num_classes=len(info["task"]["classes"]), **sized)
    network.load_state_dict(load_file(model / "state" / "network.safetensors"))
    network.eval().to(memory_format=torch.channels_last)
    loader = create_loader(
        Images([(str(file), 0) for file in files], size),
        (3, size, size),
        16,
        interpolation="bicubic",
        mean=network.pretrained_cfg["mean"],
        std=network.pretrained_cfg["std"],
        crop_pct=1.0,
        crop_mode="squash",
        num_workers=workers,
        persistent_workers=False,
        device=torch.device("cpu"),
    )
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
        logits = [network(batch.contiguous(memory_format=torch.channels_last)) for batch, _ in loader]
    np.savetxt(out, torch.cat(logits).float().softmax(1).numpy(), delimiter=",")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
