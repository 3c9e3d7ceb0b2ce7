"""What all but the lungs scores, and what their shape alone does. Both can see real disease."""

import numpy as np

import zoo
from zoo_controls.forest import ForestControl


class Outside(ForestControl):
    def features(self, inputs: zoo.Inputs) -> np.ndarray:
        lungs = inputs.extra["lungs"].images() > 0
        # Where no lungs were found, nothing is known to lie outside them.
        outside = ~lungs & lungs.any(axis=(1, 2), keepdims=True)
        return (inputs.images() * outside).reshape(len(inputs), -1).astype(np.float32)


class Outline(ForestControl):
    def features(self, inputs: zoo.Inputs) -> np.ndarray:
        return inputs.extra["lungs"].images().reshape(len(inputs), -1).astype(np.float32)
