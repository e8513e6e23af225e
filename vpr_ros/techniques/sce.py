"""SCE (Li et al.): a global descriptor and local features from one pass through a transformer."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.errors import VprError
from vpr_ros.networks.backbones import BACKBONES
from vpr_ros.networks.consensus import quantize
from vpr_ros.networks.hardware import CPU
from vpr_ros.networks.runtime import accelerate
from vpr_ros.networks.weights import fingerprint, locate
from vpr_ros.settings import Compute, Settings
from vpr_ros.techniques.base import Description, Technique
from vpr_ros.techniques.whitening import Whitening

if TYPE_CHECKING:
    from torch import nn

    from vpr_ros.techniques.sce_heads import Heads

HEAD = "head."  # before the names of the head's tensors, in a map


class SceSettings(Settings):
    backbone: Literal["dinov2-small", "dinov2-base", "cct"] = Field(
        "dinov2-small", description="The network that makes tokens."
    )
    weights: str = Field("", description="The backbone's weights; empty is the published file.")
    checkpoint: str = Field("", description="A file from `vpr train`; empty is training-free.")
    clusters: int = Field(
        64,
        ge=1,
        le=256,
        description="Of the VLAD; half as many on a sparse map. A checkpoint has its own.",
    )


class Sce(Technique[SceSettings]):
    Config = SceSettings

    def __init__(self, settings: SceSettings, compute: Compute) -> None:
        super().__init__(settings, compute)
        self.backbone = backbone = BACKBONES[settings.backbone]
        if not (source := settings.weights or backbone.published):
            raise VprError(f"the backbone {settings.backbone} needs a file as sce.weights")
        self.weights_file = file = locate(source, "sce.weights")
        self.size, self.weights = backbone.size, fingerprint(file)
        image = np.zeros((*self.size[::-1], 3), np.uint8)
        key = f"{settings.backbone}-{self.weights}"
        self.run_backbone = accelerate(self._backbone_module, key, [image], compute)

    @cached_property
    def heads(self) -> "Heads":
        from vpr_ros.techniques.sce_heads import Heads  # this loads torch

        return Heads(self.backbone, self.weights, self.settings.checkpoint, self.settings.clusters)

    def extract(self, image: Array) -> Array:
        return self.run_backbone(images.resize(image, self.size))[0]

    def fit(self, samples: Sequence[Array]) -> Arrays:
        trained = self.heads.of_checkpoint()
        self.origin = f"{self.settings.backbone}, {'trained' if trained else 'training-free'}"
        learned = self.heads.learned(trained or self.heads.untrained(samples, self.is_sparse))
        state = {HEAD + name: array for name, array in learned.items()}
        self._load_head(state)
        vectors = np.stack([self.run_head(tokens, *self.head_inputs)[0] for tokens in samples])
        return state | Whitening.fit(vectors, 0)

    def load(self, state: Arrays) -> None:
        self._load_head(state)
        self.centre = Whitening(state)

    def describe(self, features: Array) -> Description:
        vector, local = self.run_head(features, *self.head_inputs)
        return Description(self.centre(vector), quantize(local))

    def _backbone_module(self) -> "nn.Module":
        from vpr_ros.networks.pixels import OfImage

        return OfImage(self.backbone.load(self.weights_file))

    def _load_head(self, state: Arrays) -> None:
        """An export is given the learned tensors with each image. A GPU keeps them."""
        learned = head_tensors(state)
        given = learned if self.device_name == CPU else {}
        self.head_inputs = list(given.values())
        tokens = np.zeros((np.prod(self.backbone.grid), self.backbone.channels), np.float16)
        shapes = [tokens.shape, *((name, array.shape) for name, array in learned.items())]
        self.run_head = accelerate(
            lambda: self.heads.for_one_image(learned, given=list(given)),
            f"head-{zlib.crc32(str(shapes).encode()):x}",
            [tokens, *self.head_inputs],
            self.compute.model_copy(update={"precision": "float32", "threads": 1}),
        )


def head_tensors(state: Arrays) -> Arrays:
    """From what `fit` returned."""
    names = sorted(name for name in state if name.startswith(HEAD))
    return {name.removeprefix(HEAD): np.array(state[name]) for name in names}
