"""The networks that turn an image into a grid of tokens."""

from dataclasses import dataclass
from pathlib import Path

from torch import nn

from vpr_ros.common.errors import VprError
from vpr_ros.common.images import Size
from vpr_ros.networks.cct import Cct
from vpr_ros.networks.dinov2 import TAPS, Dinov2
from vpr_ros.networks.weights import load_into, read_tensors

REVISION = 2  # part of the name of a cached export: raise it when a forward pass changes


@dataclass(frozen=True)
class Backbone:
    network: type[Dinov2] | type[Cct]
    width: int
    taps: int
    size: Size
    grid: tuple[int, int]  # rows, columns
    published: str = ""  # where its weights are, if on the hub

    @property
    def channels(self) -> int:
        return self.taps * self.width

    def load(self, file: Path) -> nn.Module:
        network = self.network(self.width, self.grid)
        tensors = read_tensors(file)
        is_own_layout = tensors.keys() == network.state_dict().keys()  # as `vpr train` writes it
        try:
            load_into(network, tensors if is_own_layout else network.convert(tensors), file)
        except KeyError as error:
            raise VprError(f"{file} is not {self.network.__name__}: it lacks {error}") from None
        return network


def _dinov2(name: str, width: int) -> Backbone:
    published = f"hf://facebook/{name}/model.safetensors"
    return Backbone(Dinov2, width, len(TAPS), (224, 168), (12, 16), published)


BACKBONES = {
    "dinov2-small": _dinov2("dinov2-small", 384),
    "dinov2-base": _dinov2("dinov2-base", 768),
    "cct": Backbone(Cct, 384, 1, (384, 384), (24, 24)),
}
