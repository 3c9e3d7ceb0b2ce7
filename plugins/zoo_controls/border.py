"""What the edge of the image scores, where padding, lettering and framing give the source away."""

import numpy as np

import zoo
from zoo_controls.forest import ForestControl


class Border(ForestControl):
    def features(self, inputs: zoo.Inputs) -> np.ndarray:
        width = max(1, inputs.size // 10)
        border = np.ones((inputs.size, inputs.size), bool)
        border[width:-width, width:-width] = False
        return inputs.images()[:, border].astype(np.float32)
