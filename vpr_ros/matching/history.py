"""A preallocated ring buffer of score vectors."""

import numpy as np

from vpr_ros.common.arrays import Array


class History:
    """Frames from before the first read as `fill`, and so does a margin around the places."""

    def __init__(self, frames: int, places: int, margin: int = 0, fill: float = 0.0) -> None:
        self.buffer: Array = np.full((frames, places + 2 * margin), fill, np.float32)
        self.inner = slice(margin, margin + places)
        self.margin = margin
        self.pushed = 0

    def __len__(self) -> int:
        return min(self.pushed, len(self.buffer))

    def push(self, scores: Array | float) -> None:
        self.buffer[self.pushed % len(self.buffer), self.inner] = scores
        self.pushed += 1

    def rows(self, ages: Array | int) -> Array:
        """The rows of `buffer` that hold the frames `ages` ago."""
        return (self.pushed - 1 - np.asarray(ages)) % len(self.buffer)

    def frame(self, age: int = 0) -> Array:
        return self.buffer[self.rows(age), self.inner]

    def at(self, ages: Array, places: Array) -> Array:
        return self.buffer.take(self.rows(ages) * self.buffer.shape[1] + self.margin + places)
