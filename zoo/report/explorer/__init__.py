"""private/explore.html: every test case with its truth and predictions, in a page that opens from disk.

Pictures are stored when pixels are at hand. The page is written with each board, from predictions alone.
"""

from zoo.report.explorer.page import PAGE, write_explorer
from zoo.report.explorer.pictures import store_pictures

__all__ = ["PAGE", "store_pictures", "write_explorer"]
