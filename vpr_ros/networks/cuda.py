"""What runs on a GPU. It takes any of torch's devices, so that it can be tested without one."""

import logging
from functools import cache

import torch
from torch import Tensor, nn

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError

MIN_GPU_BYTES = 256 * 2**20  # several times the 44 MB of the default backbone in float16


def working_gpu(required: bool) -> str | None:
    """The one that this thread has chosen."""
    if not (fault := _fault()):
        return f"cuda:{torch.cuda.current_device()}"
    if required:
        raise VprError(f"device is 'cuda', but {fault}")
    if torch.cuda.is_available():
        _warn(fault)
    return None


class OnDevice:
    """Runs a module, from arrays to arrays."""

    def __init__(self, module: nn.Module, device: str, half: bool = False) -> None:
        self.device = device
        self.module = module.to(device, torch.float16 if half else torch.float32).eval()

    @torch.inference_mode()
    def __call__(self, *inputs: Array) -> list[Array]:
        outputs = self.module(*(torch.tensor(each, device=self.device) for each in inputs))
        return [each.cpu().numpy() for each in outputs]


def similarities(query: Tensor, candidates: Tensor) -> Tensor:
    """Dot products (K, Q, P) of int8 patches (Q, C) and (K, P, C). In float32 they are exact."""
    return query.float() @ candidates.float().transpose(1, 2)


class NearestPatches(nn.Module):
    """As `consensus.nearest_patches`."""

    def forward(self, query: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        table = similarities(query, candidates)
        best, partner = table.max(2)
        return partner, best, table.amax(1)


class BestRegions(nn.Module):
    """As `regions.best_regions`, with a map's codes held on the device."""

    BLOCK = 64  # places, whose similarities take 240 MB

    def __init__(self, codes: Array) -> None:
        super().__init__()
        self.codes = nn.Buffer(torch.tensor(codes))

    def forward(self, query: Tensor) -> tuple[Tensor]:
        blocks = self.codes.split(self.BLOCK)
        return (torch.cat([similarities(query, block).amax(2).sum(1) for block in blocks]),)


@cache  # so it is said once
def _warn(fault: str) -> None:
    logging.getLogger(__name__).warning("running on the CPU, as %s", fault)


@cache
def _fault() -> str:
    """Why CUDA cannot be used, if it cannot.

    torch also calls a GPU available that it has no kernels for, or whose memory is full.
    """
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        torch.empty(MIN_GPU_BYTES, dtype=torch.uint8, device="cuda")
        ones = torch.ones(1, 8, 8, 8, dtype=torch.float16, device="cuda")
        torch.conv2d(ones, ones).sum().item()  # torch's own kernels, and cuDNN
        similarities(ones[0, 0], ones[0])  # cuBLAS
        torch.cuda.empty_cache()
    except Exception as error:  # its type depends on the build of torch, and on the driver
        first_line = str(error).strip().partition("\n")[0]
        return f"torch cannot use the GPU ({first_line})"
    return ""
