"""Whether the pictures of a map are so far apart that queries will come from other viewpoints."""

from collections.abc import Callable, Sequence

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, evenly

MIN_PLACES, MAX_PAIRS = 16, 100  # fewer places say too little, and more pairs no more
# Of the other pictures, the share that resemble one less than the next does. Along routes its
# median is mostly above 0.85, and in collections of photographs 0.5 to 0.7.
MIN_DENSE_RANK = 0.8


def is_sparse(places: Sequence[int], picture: Callable[[int], Array]) -> bool:
    """`places` are in the order in which they were recorded."""
    if len(places) < MIN_PLACES:
        return False
    rows = evenly(len(places) - 1, MAX_PAIRS)
    thumbnails = {row: images.thumbnail(picture(places[row])) for row in {*rows, *(rows + 1)}}
    first, following = (np.array([thumbnails[row] for row in each]) for each in (rows, rows + 1))
    correlations = first @ following.T
    ranks = (correlations < correlations.diagonal()[:, None]).sum(1) / (len(rows) - 2)
    return bool(np.median(ranks) < MIN_DENSE_RANK)
