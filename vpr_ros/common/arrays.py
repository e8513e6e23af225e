"""Array types, and the few operations on them that every stage shares."""

import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

RESIDENT_BYTES = 2**28


def unit(vectors: Array) -> Array:
    """Scale the last axis to length one. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def zscore(scores: Array) -> Array:
    """Equation 3 of MuSIC. A constant vector favours no place, and becomes zeros."""
    deviation = scores - scores.mean()
    spread = np.sqrt(np.square(deviation).mean())
    return deviation / spread if spread > 1e-6 * abs(scores[0]) else np.zeros_like(deviation)


def top(scores: Array, count: int) -> Array:
    """Indices of the highest scores, best first, in linear time."""
    best = (
        np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    )
    return best[np.lexsort((best, -scores[best]))]


def evenly(count: int, most: int) -> Array:
    """At most `most` indices spread evenly over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def median(values: Array) -> float:
    """The lower one of an even number. NumPy's own takes ten times as long on a few values."""
    return float(np.sort(values)[(len(values) - 1) // 2])


def robust_zscore(scores: Array) -> Array:
    """Like `zscore`, but by median and MAD, so that the right places do not set the scale."""
    sample = np.sort(scores[:: 1 + len(scores) // 2048])
    median = sample[len(sample) // 2]
    deviations = np.sort(np.abs(sample - median))
    spread = max(1.48 * deviations[len(sample) // 2], 0.02 * deviations[-1], 1e-6)
    return (scores - median) * np.float32(1 / spread)


class MappedArray(np.memmap):
    """A memory-mapped array that keeps its file open."""

    descriptor: int

    @staticmethod
    def open(file: Path, dtype: str, shape: tuple[int, ...]) -> "MappedArray":
        descriptor = os.open(file, os.O_RDONLY)
        array = MappedArray(file, dtype, mode="c", shape=shape)
        array.descriptor = descriptor
        weakref.finalize(array, os.close, descriptor)
        return array


def gather(array: Array, rows: Array) -> Array:
    """`array[rows]`. A large file is read instead, or in time all of it would become resident."""
    if array.nbytes < RESIDENT_BYTES or not hasattr(array, "descriptor"):
        return np.asarray(array).take(rows, axis=0)
    out = np.empty((len(rows), *array.shape[1:]), array.dtype)
    for target, offset in zip(out, (rows.astype(int) * array.strides[0]).tolist(), strict=True):
        os.preadv(array.descriptor, [target], offset)
    return out


def gather_parts(parts: list[Array], rows: Array) -> Array:
    """As `gather`, from the concatenation of `parts`."""
    first, *later = parts
    if not later:
        return gather(first, rows)
    is_later = rows >= len(first)
    out = np.empty((len(rows), *first.shape[1:]), first.dtype)
    out[~is_later] = gather(first, rows[~is_later])
    out[is_later] = gather_parts(later, rows[is_later] - len(first))
    return out
