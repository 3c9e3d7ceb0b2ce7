"""From files to upright grey pixels, with bone bright."""

from zoo.data.pixels.formats import sniff
from zoo.data.pixels.reading import read_image, read_scan

__all__ = ["read_image", "read_scan", "sniff"]
