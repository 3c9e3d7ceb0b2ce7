"""A prediction whose heat maps are made only if they are read."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from zoo.contract.examples import Prediction


class WithLaterMaps(Prediction):
    _predict_maps: Callable[[], Prediction]

    @classmethod
    def of(cls, scores: Prediction, predict_maps: Callable[[], Prediction]) -> Self:
        prediction = cls(scores.scores, scores.probabilities, scores.decisions)
        own = vars(prediction)  # Without these two entries, the properties below answer.
        del own["heatmaps"], own["heatmap_probabilities"]
        own["_predict_maps"] = predict_maps
        return prediction

    @cached_property
    def _maps(self) -> Prediction:
        return self._predict_maps()

    @cached_property
    def heatmaps(self) -> np.ndarray | None:
        return self._maps.heatmaps

    @cached_property
    def heatmap_probabilities(self) -> bool:
        return self._maps.heatmap_probabilities

    def __repr__(self) -> str:
        return f"Prediction(scores={self.scores!r}, decisions={self.decisions!r}, heatmaps=...)"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle cannot take the model along."""
        return Prediction, tuple(getattr(self, field.name) for field in fields(self))
