"""The networks that turn an image into a grid of tokens."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from vpr_ros.common.errors import VprError
from vpr_ros.common.images import Size

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Backbone:
    network: Literal["Dinov2", "Cct"]
    width: int
    taps: tuple[int, ...]  # the layers whose tokens it gives
    size: Size
    grid: tuple[int, int]  # rows, columns
    published: str = ""  # where its weights are, if on the hub

    @property
    def channels(self) -> int:
        return len(self.taps) * self.width

    def load(self, file: Path) -> "nn.Module":
        # These load torch, which a cached export has no need of.
        from vpr_ros.networks.cct import Cct
        from vpr_ros.networks.dinov2 import Dinov2
        from vpr_ros.networks.tensors import load_into, read_tensors

        is_cct = self.network == "Cct"
        shape = self.width, self.grid
        network = Cct(*shape) if is_cct else Dinov2(*shape, self.taps)
        tensors = read_tensors(file)
        is_own_layout = tensors.keys() == network.state_dict().keys()  # as `vpr train` writes it
        try:
            load_into(network, tensors if is_own_layout else network.convert(tensors), file)
        except KeyError as error:
            raise VprError(f"{file} is not {self.network}: it lacks {error}") from None
        return network


def _dinov2(name: str, width: int) -> Backbone:
    published = f"hf://facebook/{name}/model.safetensors"
    # The earlier layer keeps structure, and the last survives a change of viewpoint.
    return Backbone("Dinov2", width, (8, 12), (224, 168), (12, 16), published)


BACKBONES = {
    "dinov2-small": _dinov2("dinov2-small", 384),
    "dinov2-base": _dinov2("dinov2-base", 768),
    "cct": Backbone("Cct", 384, (14,), (384, 384), (24, 24)),
}
