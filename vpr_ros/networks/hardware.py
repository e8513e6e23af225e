"""Choose the device, and multiply 8-bit codes on it."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from vpr_ros.errors import VprError
from vpr_ros.settings import Compute


@cache
def cpu_flags() -> frozenset[str]:
    return frozenset(Path("/proc/cpuinfo").read_text().split())


def has_int8() -> bool:
    """Whether the CPU has dot-product instructions. Without them int8 is slow, or overflows."""
    return not cpu_flags().isdisjoint({"avx512_vnni", "avx_vnni", "asimddp"})


def has_bfloat16() -> bool:
    return "avx512_bf16" in cpu_flags()


def claim(compute: Compute) -> torch.device:
    """Limit torch to the threads that it was given, and return its device."""
    torch.set_num_threads(compute.thread_count)
    if compute.device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if compute.device == "cuda":
        raise VprError("device is 'cuda', but torch finds no CUDA device")
    return torch.device("cpu")


def products(rows: Tensor, columns: Tensor, scratch: Tensor | None = None) -> Tensor:
    """All dot products of int8 `rows` (M, D) with int8 `columns` (N, D), as int32 (M, N).

    The result may be written over `scratch`, an earlier one of that shape, which is still in cache.
    """
    if rows.is_cuda:  # scaled so that the sums stay within float16
        return (((rows.half() / 128) @ (columns.half() / 128).T).float() * 128**2).int()
    if "avx512_vnni" in cpu_flags():  # elsewhere torch runs this as a plain loop
        fits = scratch is not None and scratch.shape == (len(rows), len(columns))
        return torch._int_mm(rows, columns.T, out=scratch if fits else None)
    blocks = rows.split(max(1, 2**18 // rows.shape[1]))  # each stays in cache as floats
    weights = columns.float().T
    return torch.cat([(block.float() @ weights).int() for block in blocks])
