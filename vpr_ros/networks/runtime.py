"""Run a torch module in the fastest precision that the hardware supports.

CUDA runs the module itself. A CPU runs an export of it in ONNX Runtime. The export takes some
seconds and is cached, and from then on torch is not loaded.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from vpr_ros.common.arrays import Array
from vpr_ros.networks.hardware import CPU, device_of, has_int8
from vpr_ros.settings import Compute

if TYPE_CHECKING:
    from torch import nn

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reports home unless told not to

REVISION = 3  # part of the name of a cached export: raise it when a forward pass changes

Runner = Callable[..., list[Array]]  # from a module's inputs to its outputs


def accelerate(
    build: "Callable[[], nn.Module]", key: str, examples: list[Array], compute: Compute
) -> Runner:
    """`key` must change whenever the module that `build` returns does, or its inputs' shapes.

    With the precision `auto`, it runs in float16 on CUDA and in int8 on most CPUs.
    """
    if (device := device_of(compute)) != CPU:
        from vpr_ros.networks.cuda import OnDevice

        return OnDevice(build(), device, half=compute.precision == "auto")
    int8 = compute.precision == "auto" and has_int8()

    def write(file: Path) -> None:
        from vpr_ros.networks.export import export

        export(build(), examples, int8, file)

    return onnx_runner(cached_export(f"{key}-{'int8' if int8 else 'float32'}", write), compute)


def cached_export(key: str, write: Callable[[Path], None]) -> Path:
    """The ONNX file that `write` makes, once on each machine."""
    from platformdirs import user_cache_path

    file = user_cache_path("vpr_ros", ensure_exists=True) / f"{key}-{REVISION}.onnx"
    if not file.exists():
        from filelock import FileLock

        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                write(partial := file.with_suffix(".partial"))
                partial.replace(file)
    return file


def onnx_runner(file: Path, compute: Compute) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = compute.thread_count
    options.add_session_config_entry("session.force_spinning_stop", "1")  # hand the cores back
    # With AVX2 alone, sums of signed products overflow. This takes unsigned ones, which do not.
    options.add_session_config_entry("session.x64quantprecision", "1")
    providers: list[object] = ["CPUExecutionProvider"]
    if (device := device_of(compute)) != CPU:
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.partition(":")[2]}))
    session = onnxruntime.InferenceSession(file, options, providers)
    names = [each.name for each in session.get_inputs()]

    def run(*inputs: Array) -> list[Array]:
        return list(session.run(None, dict(zip(names, inputs, strict=True))))

    return run
