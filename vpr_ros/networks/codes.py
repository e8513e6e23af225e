"""Directions as 8-bit codes, and their exact dot products on a CPU."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.networks.runtime import cached_export, onnx_runner
from vpr_ros.settings import Compute

ZERO = np.uint8(128)  # of codes that are made unsigned


def to_codes(vectors: Array) -> tuple[Array, Array]:
    """Directions (..., D) as int8, and the factors that bring those to unit length."""
    vectors = np.asarray(vectors, np.float32)
    peak = np.abs(vectors).max(-1, keepdims=True).clip(min=1e-12)
    codes = np.rint(vectors * (127 / peak))
    lengths = np.sqrt(np.einsum("...d,...d->...", codes, codes))
    return codes.astype(np.int8), np.asarray(1 / lengths.clip(min=1))


def dots(rows: Array, vector: Array) -> Array:
    """Of int8 `rows` (M, D) with one int8 `vector` (D,), as float32 (M,)."""
    import numkong

    if not len(rows):
        return np.zeros(0, np.float32)
    return np.asarray(numkong.cdist(vector[None], np.asarray(rows), metric="dot"), np.float32)[0]


def products(rows: Array, columns: Array) -> Array:
    """Of int8 `rows` (M, D) with int8 `columns` (N, D), as int32 (M, N)."""
    # With AVX2 alone, sums of signed products overflow. Those of unsigned ones do not.
    return _multiplier()(rows.view(np.uint8) ^ ZERO, columns.view(np.uint8) ^ ZERO)[0]


@cache
def _multiplier() -> Callable[..., list[Array]]:
    """ONNX Runtime's integer product, which is nearly twice as fast as BLAS's in float32."""

    def write(file: Path) -> None:
        import onnx.parser

        graph = f"""
            <ir_version: 8, opset_import: ["" : 17]>
            products (uint8[M, D] rows, uint8[N, D] columns) => (int32[M, N] table)
            <uint8 zero = {{{ZERO}}}>
            {{
                transposed = Transpose(columns)
                table = MatMulInteger(rows, transposed, zero, zero)
            }}"""
        file.write_bytes(onnx.parser.parse_model(graph).SerializeToString())

    return onnx_runner(cached_export("products", write), Compute(device="cpu", threads=1))
