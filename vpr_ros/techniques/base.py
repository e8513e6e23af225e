"""The interface of a technique. Only `extract` must be written."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.images import Size
from vpr_ros.networks.hardware import configure_torch
from vpr_ros.settings import Compute, Settings

S = TypeVar("S", bound=Settings)


class Description(NamedTuple):
    vector: Tensor
    local: Tensor | None = None  # int8 patches, for re-ranking


class Technique(ABC, Generic[S]):
    Config: ClassVar[type[Settings]] = Settings
    similarity: ClassVar[str] = "cosine"  # or "regions"; see retrieval/indexes.py
    samples: ClassVar[int] = 512  # the most images that `fit` is given
    heavy: ClassVar[bool] = True  # whether one frame is worth several threads
    runs_in_torch: ClassVar[bool] = True  # else torch's threads would only compete with its own
    is_baseline = False  # as published. A map of such techniques alone learns no mask
    is_sparse = False  # set before `fit`: whether consecutive pictures of the map hardly overlap
    size: Size = (640, 480)  # a larger image would be of no use
    weights = ""  # a fingerprint of files that the map does not hold
    origin = "no weights"  # for `vpr map info`

    def __init__(self, settings: S, compute: Compute) -> None:
        self.settings = settings
        self.device = configure_torch(compute)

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


def largest_size(techniques: Collection[Technique[Any]]) -> Size:
    """To which an image can be shrunk once, for all of them."""
    return max(each.size[0] for each in techniques), max(each.size[1] for each in techniques)


def as_arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
