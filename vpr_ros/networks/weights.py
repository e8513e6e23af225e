"""Find, read and fingerprint weight files. Reading one never runs code from it."""

import hashlib
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vpr_ros.common.errors import VprError

HUB = "hf://"
# A training checkpoint has its recalls as NumPy's numbers, under the names of NumPy 1 or 2.
NUMPY_NUMBERS: list[Any] = [
    *(
        (np.float64().__reduce__()[0], f"numpy.{core}.multiarray.scalar")
        for core in ("core", "_core")
    ),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int64", "bool")),
]


def locate(source: str, setting: str) -> Path:
    """The file behind a path or `hf://owner/repository/file`; the network is used only once."""
    if not source.startswith(HUB):
        if not (file := Path(source).expanduser()).is_file():
            raise VprError(f"{setting}: no file at '{source}'")
        return file
    *owner_and_name, name = source.removeprefix(HUB).split("/", 2)
    repository = "/".join(owner_and_name)
    try:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # the hub's client raises its own, httpx's and the system's errors
        raise VprError(
            f"cannot download {source} ({type(error).__name__}). Fetch "
            f"https://huggingface.co/{repository}/resolve/main/{name} on another machine "
            f"and give its path as the setting {setting}"
        ) from None


def fingerprint(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:16]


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
