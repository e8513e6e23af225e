"""Tensors from files and from a map's arrays. Reading a file never runs code from it."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vpr_ros.common.errors import VprError

# A training checkpoint has its recalls as NumPy's numbers, under the names of NumPy 1 or 2.
NUMPY_NUMBERS: list[Any] = [
    *(
        (np.float64().__reduce__()[0], f"numpy.{core}.multiarray.scalar")
        for core in ("core", "_core")
    ),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int64", "bool")),
]


def read_tensors(file: Path) -> dict[str, Tensor]:
    """Read safetensors, or the tensors of a torch checkpoint."""
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        with torch.serialization.safe_globals(NUMPY_NUMBERS):
            checkpoint: Any = torch.load(file, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, KeyError) as error:
        raise VprError(f"{file} is not a file of plain tensors ({type(error).__name__})") from None
    tensors = checkpoint.get("state_dict", checkpoint)
    return {name.replace("module.", ""): value for name, value in tensors.items()}


def load_into(module: nn.Module, tensors: dict[str, Tensor], origin: object) -> None:
    """Fill every parameter, so that nothing ever runs on random weights."""
    for name, wanted in module.state_dict().items():
        if name not in tensors or tensors[name].shape != wanted.shape:
            raise VprError(f"{origin} does not fit: it needs '{name}' of {tuple(wanted.shape)}")
    module.load_state_dict(tensors, strict=False)
