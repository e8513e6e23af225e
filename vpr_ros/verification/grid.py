"""A grid over an image, to spread points over it and to tell how well they are spread."""

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.images import Size

SIDE = 8  # cells along each side


def cells(pixels: Array, size: Size) -> Array:
    """(N,) the number of the cell of each of `pixels` (N, 2)."""
    columns, rows = (pixels * SIDE // size).clip(0, SIDE - 1).astype(int).T
    return np.asarray(rows * SIDE + columns)


def spread(pixels: Array, size: Size, count: int) -> Array:
    """Indices of at most `count` of `pixels`, which come best first. The cells take turns.

    Or one chessboard, whose corners all look alike, would have most of them.
    """
    cell = cells(pixels, size)
    by_cell = np.argsort(cell, kind="stable")
    turn = np.empty(len(cell), int)
    turn[by_cell] = np.arange(len(cell)) - cell[by_cell].searchsorted(cell[by_cell])
    return np.sort(np.argsort(turn, kind="stable")[:count])
