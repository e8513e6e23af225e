"""The interface of a technique. Only `extract` must be written."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from vpr_ros.arrays import Array, Arrays
from vpr_ros.images import Size
from vpr_ros.networks.hardware import claim
from vpr_ros.settings import Compute, Settings
from vpr_ros.techniques.index import CosineIndex, Index

S = TypeVar("S", bound=Settings)


class Description(NamedTuple):
    vector: Tensor
    local: Tensor | None = None  # int8 patches, for re-ranking


class Technique(ABC, Generic[S]):
    Config: ClassVar[type[Settings]] = Settings
    index: ClassVar[type[Index]] = CosineIndex
    samples: ClassVar[int] = 512  # the most images that `fit` is given
    heavy: ClassVar[bool] = True  # whether its work in torch is worth several threads
    size: Size = (640, 480)  # a larger image would be of no use
    weights = ""  # a fingerprint of files that the map does not hold
    origin = "no weights"  # for `vpr map info`

    def __init__(self, settings: S, compute: Compute) -> None:
        self.settings = settings
        self.device = claim(compute)

    @abstractmethod
    def extract(self, image: Array) -> Any:
        """The part of the work that does not depend on the map. It must be thread-safe."""

    def fit(self, samples: Sequence[Any]) -> Arrays:
        """Learn from what `extract` made of some of the map's images. The map keeps the result."""
        return {}

    def load(self, state: Arrays) -> None:
        """Take what `fit` returned."""

    def describe(self, features: Any) -> Description:
        return Description(torch.as_tensor(features).flatten().float())


def as_arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
