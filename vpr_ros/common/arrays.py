"""Array types, and the few operations on them that every stage shares."""

import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

RESIDENT_BYTES = 2**22  # of an array whose rows are taken from its mapping


def as_array(values: Any) -> Array:
    """Also from a tensor of torch, on any device."""
    if not hasattr(values, "detach"):
        return np.asarray(values)
    tensor = values.detach().cpu()
    return np.asarray(tensor.float() if "bfloat16" in str(tensor.dtype) else tensor)  # not in NumPy


def unit(vectors: Array) -> Array:
    """Scale the last axis to length one. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def zscore(scores: Array, among: Array | None = None) -> Array:
    """Equation 3 of MuSIC, by the mean and spread of `among`, or else of the scores themselves.

    A constant vector favours no place, and becomes zeros.
    """
    among = scores if among is None else among
    deviation, spread = scores - among.mean(), among.std()
    return deviation / spread if spread > 1e-6 * abs(among[0]) else np.zeros_like(deviation)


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


def robust_zscore(scores: Array, among: Array | None = None) -> Array:
    """Like `zscore`, but by median and MAD, so that the right places do not set the scale."""
    sample = np.sort(scores if among is None else among)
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
    file, size = array.descriptor, array.strides[0]
    offsets = (rows.astype(int) * size).tolist()
    if len(rows) > 1 and (np.diff(rows) == 1).all():
        os.preadv(file, [out], offsets[0])
        return out
    for offset in offsets:  # so that the disk fetches them all at once
        os.posix_fadvise(file, offset, size, os.POSIX_FADV_WILLNEED)
    for target, offset in zip(out, offsets, strict=True):
        os.preadv(file, [target], offset)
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
