import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from tests.plugins.loaders.received import oblongs
from zoo_loaders.preprocessing import centre_square, on_whole_image, prepare
from zoo_loaders.sidecar import Stated

sides = st.integers(32, 60)


@given(
    st.tuples(st.integers(9, 300), st.integers(9, 300)),
    sides | st.lists(sides, min_size=2, max_size=2),
    st.sampled_from(["nearest", "bilinear", "bicubic", "lanczos", "box"]),
)
def test_the_pixels_are_torchvisions(shape, resize, interpolation):
    (grey,), mean, std = oblongs([shape]), [0.4, 0.5, 0.6], [0.3, 0.2, 0.1]
    stated = Stated(
        classes=["a"],
        multilabel=True,
        resize=resize,
        interpolation=interpolation,
        size=32,
        mean=mean,
        std=std,
    )
    theirs = transforms.Compose(
        [
            transforms.Resize(resize, transforms.InterpolationMode(interpolation)),
            transforms.CenterCrop(32),
            transforms.ToTensor(),
            transforms.Normalize(mean, std),
        ]
    )
    np.testing.assert_allclose(prepare(grey, stated), theirs(Image.fromarray(grey).convert("RGB")), atol=1e-5)


def test_a_map_goes_where_its_crop_was():
    heatmap = np.array([[1.0, 2.0], [3.0, 4.0]])
    # The centre square of an image twice as wide as high is its second and third quarter.
    expected = np.kron([[0, 1, 2, 0], [0, 3, 4, 0]], np.ones((28, 14)))
    np.testing.assert_array_equal(on_whole_image(heatmap, centre_square(100, 100, 200)), expected)
