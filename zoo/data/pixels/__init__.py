"""From files to upright grey pixels, with bone bright."""

from zoo.data.pixels.formats import sniff
from zoo.data.pixels.reading import read_image, read_scan
from zoo.data.pixels.windows import parse_window

__all__ = ["parse_window", "read_image", "read_scan", "sniff"]
