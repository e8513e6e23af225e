"""Any network that maps an image to one descriptor: ONNX, `torch.export` or `torch.hub`."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.networks.pixels import as_batch, standardize
from vpr_ros.networks.runtime import onnx_runner
from vpr_ros.networks.weights import fingerprint, locate
from vpr_ros.settings import Compute, Settings
from vpr_ros.techniques.base import Technique

Network = Callable[[Tensor], Any]


class ModelSettings(Settings):
    file: str = Field("", description="An .onnx file, or a .pt2 file from `torch.export`.")
    hub: str = Field("", description="A torch.hub repository, owner/name, whose code is run.")
    entry: str = Field("", description="The function in that repository's hubconf.py.")
    arguments: dict[str, Any] = Field({}, description="Its keyword arguments.")
    unused_imports: list[str] = Field(
        [], description="Modules that its code imports, but does not need to describe an image."
    )
    width: int = Field(322, ge=8, le=2048, description="Of the input, in pixels.")
    height: int = Field(322, ge=8, le=2048, description="Of the input, in pixels.")
    standardize: bool = Field(True, description="Apply ImageNet's mean and deviation to the RGB.")


class Model(Technique[ModelSettings]):
    Config = ModelSettings
    samples = 0

    def __init__(self, settings: ModelSettings, compute: Compute) -> None:
        super().__init__(settings, compute)
        if bool(settings.file) == bool(settings.hub and settings.entry):
            raise VprError(
                "a model needs either `file`, or `hub` and `entry`. A map never supplies them: "
                "give the configuration that it was built with"
            )
        self.size = settings.width, settings.height
        self.origin = f"the user's model {settings.file or settings.hub}"
        try:
            self.run = self._from_file(compute) if settings.file else self._from_hub()
            self.extract(torch.zeros(8, 8, 3, dtype=torch.uint8).numpy())
        except VprError:
            raise
        except Exception as error:  # foreign code can raise anything
            raise VprError(f"cannot run {self.origin}: {error!r}") from None

    @torch.no_grad()
    def extract(self, image: Array) -> Any:
        batch = as_batch(images.resize(image, self.size), self.device)
        output = self.run(standardize(batch) if self.settings.standardize else batch)
        return output[0] if isinstance(output, tuple | list) else output

    def _from_file(self, compute: Compute) -> Network:
        file = locate(self.settings.file, "file")
        self.weights = fingerprint(file)
        if file.suffix.lower() == ".onnx":
            run = onnx_runner(file, compute)
            return lambda batch: run(batch.cpu().numpy())
        return torch.export.load(file).module().to(self.device)

    def _from_hub(self) -> Network:
        hub, entry, arguments = self.settings.hub, self.settings.entry, self.settings.arguments
        source = "local" if hub.startswith(("/", ".")) else "github"
        with _placeholders(self.settings.unused_imports):
            module = torch.hub.load(hub, entry, source=source, trust_repo=True, **arguments)
        if isinstance(module, torch.nn.DataParallel):  # it would insist on the first GPU
            module = module.module
        digest = hashlib.sha256()
        for tensor in module.state_dict().values():
            digest.update(tensor.float().cpu().contiguous().numpy().tobytes())
        self.weights = digest.hexdigest()[:16]
        return module.to(self.device).eval()


@contextmanager
def _placeholders(names: list[str]) -> Iterator[None]:
    """For a while these modules import, and have None under any name."""
    installed = {name: sys.modules[name] for name in names if name in sys.modules}
    sys.modules.update({name: Placeholder(name) for name in names})
    try:
        yield
    finally:
        for name in set(names):
            del sys.modules[name]
        sys.modules.update(installed)


class Placeholder(ModuleType):
    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)
