"""Choose the device. On a machine without a GPU this does not load torch, which takes seconds."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from vpr_ros.settings import Compute

if TYPE_CHECKING:
    import torch

CPU = "cpu"
# What the drivers make of a GPU: NVIDIA's on a PC, on a Jetson (old and new) and in WSL, and AMD's.
GPU_FILES = ("/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/nvgpu", "/dev/dxg", "/dev/kfd")


@cache
def cpu_flags() -> frozenset[str]:
    return frozenset(Path("/proc/cpuinfo").read_text().split())


def has_int8() -> bool:
    """Whether the CPU has instructions with which int8 is faster than float32."""
    return not cpu_flags().isdisjoint({"avx2", "asimddp"})


def has_bfloat16() -> bool:
    return "avx512_bf16" in cpu_flags()


def device_of(compute: Compute) -> str:
    """CPU, or a GPU with its number. Without that, each new thread would take it for GPU 0."""
    is_worth_asking = "torch" in sys.modules or any(Path(file).exists() for file in GPU_FILES)
    if compute.device == CPU or (compute.device == "auto" and not is_worth_asking):
        return CPU
    from vpr_ros.networks.cuda import working_gpu

    return working_gpu(required=compute.device == "cuda") or CPU


def configure_torch(compute: Compute) -> "torch.device":
    """Load torch, limit it to the threads that it was given, and return its device."""
    import torch

    limit_torch(compute.thread_count)
    return torch.device(device_of(compute))


def limit_torch(threads: int) -> None:
    """If it is in use. Each calling thread has a count of its own."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)


def inference(threads: int) -> AbstractContextManager[object]:
    """For describing an image. If torch is in use, it gets so many threads, and no gradients."""
    limit_torch(threads)
    torch = sys.modules.get("torch")
    return torch.no_grad() if torch else nullcontext()
