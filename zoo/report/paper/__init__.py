"""The parts of a LaTeX paper, made from a run as the public may see it."""
