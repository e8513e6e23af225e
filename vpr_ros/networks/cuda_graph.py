"""Launch all the kernels of a function at once, as a CUDA graph.

For one image, launching them one by one from Python takes longer than the GPU needs to run them.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

Function = Callable[..., Tensor]

# A graph has one set of buffers, and a process may capture only one graph at a time.
ONE_AT_A_TIME = threading.Lock()


class Captured(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    inputs: list[Tensor]
    output: Tensor


class Graphed:
    """A function of tensors, captured once for each shape of them. It is safe on several threads.

    The function must not move data to or from the CPU. On a CPU it is simply called.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.by_shapes: dict[tuple[torch.Size, ...], Captured] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return self.function(*inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        with ONE_AT_A_TIME, torch.inference_mode(), torch.cuda.device(inputs[0].device):
            if shapes not in self.by_shapes:
                self.by_shapes[shapes] = self._capture([tensor.clone() for tensor in inputs])
            captured = self.by_shapes[shapes]
            for buffer, tensor in zip(captured.inputs, inputs, strict=True):
                buffer.copy_(tensor)
            captured.graph.replay()
            return captured.output.clone()

    def _capture(self, inputs: list[Tensor]) -> Captured:
        graph, stream = torch.cuda.CUDAGraph(), _capture_stream(inputs[0].device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.function(*inputs)  # cuBLAS and cuDNN set themselves up in a first call
        # In this mode, other threads may go on using the GPU.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="relaxed"):
            output = self.function(*inputs)
        return Captured(graph, inputs, output)


@cache
def _capture_stream(device: torch.device) -> "torch.cuda.Stream":
    """Always the same, as cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)
