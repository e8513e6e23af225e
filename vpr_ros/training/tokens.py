"""What the frozen backbone makes of training images, computed once where memory allows."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from vpr_ros.common import images
from vpr_ros.common.parallel import ordered_map
from vpr_ros.settings import Compute
from vpr_ros.techniques.sce import Sce
from vpr_ros.training.augment import another_day, another_view
from vpr_ros.training.examples import Examples

CACHE_BYTES = 2**31
Key = tuple[int, int]  # an example and a view of it; view 0 is the picture itself


class Tokens:
    def __init__(self, sce: Sce, examples: Examples, seed: int, compute: Compute) -> None:
        self.sce, self.examples, self.seed, self.workers = sce, examples, seed, compute.workers
        each = 2 * sce.backbone.channels * int(np.prod(sce.backbone.grid))
        self.one = lru_cache(CACHE_BYTES // each)(self._extract)

    def __call__(self, keys: Iterable[Key]) -> Tensor:
        tokens = list(ordered_map(self.one, keys, self.workers))
        return torch.stack(tokens).to(self.sce.device).float()

    def _extract(self, key: Key) -> Tensor:
        index, view = key
        image = images.resize(self.examples.items[index].load(), self.sce.size)
        if view:
            rng = np.random.default_rng([self.seed, index, view])
            image = another_day(another_view(image, rng), rng)
        return self.sce.extract(image).cpu()
