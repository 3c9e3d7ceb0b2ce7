"""Scores, intervals and ties: arrays in, numbers out."""

from zoo.scoring.classification import RANKABLE, point_score
from zoo.scoring.intervals import Estimate

__all__ = ["RANKABLE", "Estimate", "point_score"]
