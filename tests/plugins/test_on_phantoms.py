"""Methods that must learn the phantoms, as users run them."""

import pytest
from huggingface_hub import try_to_load_from_cache

import zoo
from zoo.data.phantoms import write_phantom_scans, write_phantoms

pytestmark = pytest.mark.slow
SCRATCH = {"weights": "none", "augment": "flip", "lr": 1e-3, "checkpoint": "last", "size": 128}
DEIT = "timm/deit_tiny_patch16_224.fb_in1k"
# From scratch on so few images, a plain ViT learns the class without looking at the lesion.
needs_deit = pytest.mark.skipif(
    not try_to_load_from_cache(DEIT, "model.safetensors"), reason=f"needs {DEIT} in the Hugging Face cache"
)
grad_cam_misses = pytest.mark.xfail(
    reason="a fine-tuned ViT's Grad-CAM misses the phantoms' masses; see docs/methods.md",
    raises=AssertionError,
    strict=True,
)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("mvc", {**SCRATCH, "backbone": "test_vit", "epochs": 12, "patch_weight": 10}),
        ("cs230-c", {**SCRATCH, "epochs": 5}),
        pytest.param("deit-t", {}, marks=[needs_deit, grad_cam_misses]),
    ],
)
def test_the_heat_maps_peak_is_inside_the_lesion(tmp_path, method, settings):
    data = write_phantoms(tmp_path / "data")
    options = {"classes": ["normal", "mass"], "set": settings, "on": "inline", "quiet": True}
    results = zoo.bench(data, method, tmp_path / "run", **options)
    peak = results[method].localisation["peak_inside"].value
    assert peak >= 0.7
    assert peak > results["control-position"].localisation["peak_inside"].high


def test_pvt_learns_scans_with_lesions_in_only_some_slices(tmp_path):
    settings = {"weights": "none", "backbone": "pvt_v2_b0", "size": 64, "epochs": 8, "lr": 2e-4}
    data = write_phantom_scans(tmp_path / "data", patients=100)
    results = zoo.bench(data, "pvt-cov19d", tmp_path / "run", set=settings, on="inline", quiet=True)
    auroc = results["pvt-cov19d"].metrics["auroc"]
    assert auroc.low > 0.5
