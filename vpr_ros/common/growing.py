"""An array that grows row by row. It lies in a temporary file, so that memory stays flat."""

import os
import weakref
from tempfile import TemporaryFile

import numpy as np

from vpr_ros.common.arrays import Array

GROWTH = 1.5  # of the file, whenever it is full. So it is seldom mapped anew


class GrowingArray:
    def __init__(self, first_rows: Array) -> None:
        self.file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.buffer: Array = first_rows[:0]
        self.count = 0
        self.append(first_rows)

    @property
    def rows(self) -> Array:
        return self.buffer[: self.count]

    def append(self, rows: Array) -> None:
        needed = self.count + len(rows)
        if needed > len(self.buffer):
            shape, dtype = (round(GROWTH * needed), *rows.shape[1:]), self.buffer.dtype
            # This raises on a full disk, where a write to the mapping would kill the process.
            os.posix_fallocate(self.file.fileno(), 0, int(np.prod(shape)) * dtype.itemsize)
            self.buffer = np.asarray(np.memmap(self.file, dtype, "r+", shape=shape))
        self.buffer[self.count : needed] = rows
        self.count = needed
