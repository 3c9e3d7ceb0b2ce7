"""From a user's folders and tables to a `Dataset`, without decoding a pixel."""

from zoo.data.reading.sources import read_data
from zoo.data.reading.subset import limit
from zoo.data.reading.unlabelled import read_unlabelled
from zoo.data.reading.usable import check_usable

__all__ = ["check_usable", "limit", "read_data", "read_unlabelled"]
