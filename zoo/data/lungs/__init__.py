"""Where the lungs are, and moving them from one chest into another."""

from zoo.data.lungs.finding import find_lungs
from zoo.data.lungs.plausibility import are_plausible
from zoo.data.lungs.stored import LungMasks, lung_masks
from zoo.data.lungs.swapping import onto_chests, swap_lungs

__all__ = ["LungMasks", "are_plausible", "find_lungs", "lung_masks", "onto_chests", "swap_lungs"]
