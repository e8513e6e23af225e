"""Choose the device, and multiply 8-bit codes on it."""

import logging
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from vpr_ros.common.errors import VprError
from vpr_ros.settings import Compute

MIN_GPU_BYTES = 256 * 2**20  # several times the 44 MB of the default backbone in float16


@cache
def cpu_flags() -> frozenset[str]:
    return frozenset(Path("/proc/cpuinfo").read_text().split())


def has_int8() -> bool:
    """Whether the CPU has instructions with which int8 is faster than float32."""
    return not cpu_flags().isdisjoint({"avx2", "asimddp"})


def has_bfloat16() -> bool:
    return "avx512_bf16" in cpu_flags()


def configure_torch(compute: Compute) -> torch.device:
    """Limit torch to the threads that it was given, and return its device."""
    torch.set_num_threads(compute.thread_count)
    if compute.device == "cpu":
        return torch.device("cpu")
    if compute.device == "cuda" and (fault := cuda_fault()):
        raise VprError(f"device is 'cuda', but {fault}")
    if not uses_cuda():
        return torch.device("cpu")
    # Without its number, each new thread would take it for GPU 0.
    return torch.device("cuda", torch.cuda.current_device())


@cache
def uses_cuda() -> bool:
    """Whether there is a GPU that works. One that does not is reported, once."""
    if torch.cuda.is_available() and cuda_fault():
        logging.getLogger(__name__).warning("running on the CPU, as %s", cuda_fault())
    return not cuda_fault()


@cache
def cuda_fault() -> str:
    """Why CUDA cannot be used, if it cannot.

    torch also calls a GPU available that it has no kernels for, or whose memory is full.
    """
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        torch.empty(MIN_GPU_BYTES, dtype=torch.uint8, device="cuda")
        ones = torch.ones(1, 8, 8, 8, dtype=torch.float16, device="cuda")
        torch.conv2d(ones, ones).sum().item()  # torch's own kernels, and cuDNN
        products(ones[0, 0], ones[0, 0])  # cuBLAS
        torch.cuda.empty_cache()
    except Exception as error:  # its type depends on the build of torch, and on the driver
        first_line = str(error).strip().partition("\n")[0]
        return f"torch cannot use the GPU ({first_line})"
    return ""


def resident(codes: Tensor, device: torch.device) -> Tensor:
    """Int8 codes that will be given to `products` many times, in the form that it multiplies."""
    return codes.to(device).half() if device.type == "cuda" else codes


def products(rows: Tensor, columns: Tensor, scratch: Tensor | None = None) -> Tensor:
    """All dot products of int8 `rows` (M, D) with int8 `columns` (N, D), as int32 (M, N).

    The result may be written over `scratch`, an earlier one of that shape, which is still in cache.
    """
    if rows.is_cuda:  # its int8 product takes only some shapes; float16 holds each code exactly
        return torch.mm(rows.half(), columns.half().T, out_dtype=torch.float32).int()
    if "avx512_vnni" in cpu_flags():  # elsewhere torch runs this as a plain loop
        fits = scratch is not None and scratch.shape == (len(rows), len(columns))
        return torch._int_mm(rows, columns.T, out=scratch if fits else None)
    blocks = rows.split(max(1, 2**18 // rows.shape[1]))  # each stays in cache as floats
    weights = columns.float().T
    return torch.cat([(block.float() @ weights).int() for block in blocks])
