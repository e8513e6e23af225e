"""The interface of a technique. Only `extract` must be written."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from vpr_ros.common.arrays import Array, Arrays, as_array
from vpr_ros.common.images import Size
from vpr_ros.networks.hardware import device_of, limit_torch
from vpr_ros.settings import Compute, Settings

if TYPE_CHECKING:
    import torch

S = TypeVar("S", bound=Settings)


class Description(NamedTuple):
    """A technique may also give torch's tensors, on any device."""

    vector: Array
    local: Array | None = None  # int8 patches, for re-ranking


class Technique(ABC, Generic[S]):
    Config: ClassVar[type[Settings]] = Settings
    similarity: ClassVar[str] = "cosine"  # or "regions"; see retrieval/indexes.py
    samples: ClassVar[int] = 512  # the most images that `fit` is given
    heavy: ClassVar[bool] = True  # whether one frame is worth several threads
    is_baseline = False  # as published. A map of such techniques alone learns no mask
    is_sparse = False  # set before `fit`: whether consecutive pictures of the map hardly overlap
    size: Size = (640, 480)  # a larger image would be of no use
    weights = ""  # a fingerprint of files that the map does not hold
    origin = "no weights"  # for `vpr map info`

    def __init__(self, settings: S, compute: Compute) -> None:
        self.settings, self.compute = settings, compute
        self.device_name = device_of(compute)
        limit_torch(compute.thread_count)

    @cached_property
    def device(self) -> "torch.device":
        """For a technique that runs in torch. The others never load it."""
        import torch

        return torch.device(self.device_name)

    @abstractmethod
    def extract(self, image: Array) -> Any:
        """The part of the work that does not depend on the map. It must be thread-safe."""

    def fit(self, samples: Sequence[Any]) -> Arrays:
        """Learn from what `extract` made of some of the map's images. The map keeps the result."""
        return {}

    def load(self, state: Arrays) -> None:
        """Take what `fit` returned."""

    def describe(self, features: Any) -> Description:
        return Description(as_array(features).ravel())


def described(technique: Technique[Any], features: Any) -> Description:
    """In arrays, whatever the technique gives. A vector that is not finite resembles no place."""
    vector, local = technique.describe(features)
    vector = as_array(vector).astype(np.float32, copy=False)
    if not np.isfinite(vector).all():
        vector = np.zeros_like(vector)
    return Description(vector, None if local is None else as_array(local))


def largest_size(techniques: Collection[Technique[Any]]) -> Size:
    """To which an image can be shrunk once, for all of them."""
    return max(each.size[0] for each in techniques), max(each.size[1] for each in techniques)


def as_arrays(tensors: "dict[str, torch.Tensor]") -> Arrays:
    return {name: as_array(tensor) for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> "dict[str, torch.Tensor]":
    import torch

    return {name: torch.tensor(array) for name, array in arrays.items()}
