"""What the model is given of the training images, computed once where memory allows."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.parallel import ordered_map
from vpr_ros.networks.pixels import as_batch
from vpr_ros.settings import Compute
from vpr_ros.techniques.sce import Sce
from vpr_ros.training.augment import another_day, another_view
from vpr_ros.training.examples import Examples
from vpr_ros.training.settings import TrainSettings

CACHE_BYTES = 2**31
Key = tuple[int, int]  # an example and a view of it; view 0 is the picture itself


class Inputs:
    """The frozen backbone's tokens (N, D), or with `pixels` the pictures (3, H, W) themselves."""

    def __init__(
        self,
        sce: Sce,
        examples: Examples,
        settings: TrainSettings,
        compute: Compute,
        pixels: bool = False,
    ) -> None:
        self.sce, self.examples, self.settings = sce, examples, settings
        self.workers = compute.side_by_side().workers
        self.convert: Callable[[Array], Array] = _as_pixels if pixels else sce.extract
        self.one = lru_cache(CACHE_BYTES // self._load((0, 0)).nbytes)(self._load)

    def batch(self, keys: Iterable[Key]) -> Tensor:
        """On the device."""
        return torch.stack(list(self.each(keys))).to(self.sce.device).float()

    def each(self, keys: Iterable[Key]) -> Iterator[Tensor]:
        """On the CPU, in float16."""
        return ordered_map(self.one, keys, self.workers)

    def as_queries(self, indices: Array, rng: np.random.Generator) -> list[Key]:
        """Examples without a second pass are given one of their augmented views."""
        drawn = 1 + rng.integers(self.settings.views, size=len(indices))
        views = drawn * self.examples.augmented[indices]
        return list(zip(indices.tolist(), views.tolist(), strict=True))

    def as_references(self, indices: Array) -> list[Key]:
        return [(index, 0) for index in indices.tolist()]

    def _load(self, key: Key) -> Tensor:
        index, view = key
        image = images.resize(self.examples.items[index].load(), self.sce.size)
        if view:
            rng = np.random.default_rng([self.settings.seed, index, view])
            image = another_day(another_view(image, rng), rng)
        return torch.from_numpy(self.convert(image))


def _as_pixels(image: Array) -> Array:
    return as_batch(image)[0].half().numpy()
