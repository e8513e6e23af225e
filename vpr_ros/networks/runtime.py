"""Run a torch module in the fastest precision that the hardware supports.

CUDA runs the module itself in float16. A CPU runs an export of it in ONNX Runtime, in int8 where
there are instructions for that. The export takes some seconds and is cached.
"""

import logging
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from platformdirs import user_cache_path
from torch import Tensor, nn

from vpr_ros.common.arrays import Array
from vpr_ros.common.images import Size
from vpr_ros.networks.equalize import equalize
from vpr_ros.networks.hardware import configure_torch, has_bfloat16, has_int8
from vpr_ros.settings import Compute

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reports home unless told not to

Runner = Callable[[Tensor], Tensor]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def as_batch(image: Array, device: torch.device) -> Tensor:
    """One BGR image as (1, 3, H, W) RGB from 0 to 1."""
    planes = np.ascontiguousarray(image.transpose(2, 0, 1)[::-1])
    return torch.from_numpy(planes).to(device)[None] / 255


def standardize(images: Tensor) -> Tensor:
    mean, std = images.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    return (images - mean) / std


def in_half_precision(module: nn.Module, compute: Compute) -> Runner:
    """Run the module itself, in 16 bits where the hardware has instructions for them."""
    device, dtype = configure_torch(compute), torch.float32
    if compute.precision == "auto" and (device.type == "cuda" or has_bfloat16()):
        dtype = torch.float16 if device.type == "cuda" else torch.bfloat16
    module = module.to(device, dtype).eval()
    return lambda images: module(images.to(dtype, memory_format=torch.channels_last)).float()


def accelerate(build: Callable[[], nn.Module], key: str, size: Size, compute: Compute) -> Runner:
    """`key` must change whenever the module that `build` returns does."""
    if configure_torch(compute).type == "cuda":
        return in_half_precision(build(), compute)
    int8 = compute.precision == "auto" and has_int8()
    name = f"{key}-{size[0]}x{size[1]}-{'int8' if int8 else 'float32'}.onnx"
    file = user_cache_path("vpr_ros", ensure_exists=True) / name
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            _export(build().eval(), size, int8, partial := file.with_suffix(".partial"))
            partial.replace(file)
    return onnx_runner(file, compute)


def onnx_runner(file: Path, compute: Compute) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = compute.thread_count
    options.add_session_config_entry("session.force_spinning_stop", "1")  # hand the cores back
    # With AVX2 alone, sums of signed products overflow. This takes unsigned ones, which do not.
    options.add_session_config_entry("session.x64quantprecision", "1")
    providers: list[object] = ["CPUExecutionProvider"]
    if (device := configure_torch(compute)).type == "cuda":
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.index}))
    session = onnxruntime.InferenceSession(file, options, providers)
    name = session.get_inputs()[0].name
    return lambda images: torch.from_numpy(session.run(None, {name: images.cpu().numpy()})[0])


def _export(module: nn.Module, size: Size, int8: bool, file: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    if int8:
        equalize(module, size)
    logging.disable(logging.WARNING)  # both tools are full of advice for their own developers
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                module, (torch.zeros(1, 3, size[1], size[0]),), dynamo=True, verbose=False
            )
            assert program is not None
            model = program.model_proto
            del model.graph.value_info[:]  # the quantiser infers shapes again, and trips on these
            if not int8:
                onnx.save(model, file, format="protobuf")
                return
            quantize_dynamic(
                model,
                file,
                op_types_to_quantize=["MatMul", "Attention"],
                per_channel=True,
                weight_type=QuantType.QInt8,
                extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
            )
    finally:
        logging.disable(logging.NOTSET)
