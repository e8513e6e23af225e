"""SCE (Li et al.): a global descriptor and local features from one pass through a transformer."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.errors import VprError
from vpr_ros.networks.backbones import BACKBONES, REVISION
from vpr_ros.networks.consensus import quantize
from vpr_ros.networks.head import Head
from vpr_ros.networks.runtime import accelerate, as_batch
from vpr_ros.networks.weights import fingerprint, load_into, locate, read_tensors
from vpr_ros.settings import Compute, Settings
from vpr_ros.techniques.base import Description, Technique, as_arrays, as_tensors
from vpr_ros.techniques.whitening import Whitening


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
    runs_in_torch = False  # on a CPU, the backbone runs in ONNX Runtime

    def __init__(self, settings: SceSettings, compute: Compute) -> None:
        super().__init__(settings, compute)
        self.backbone = backbone = BACKBONES[settings.backbone]
        if not (source := settings.weights or backbone.published):
            raise VprError(f"the backbone {settings.backbone} needs a file as sce.weights")
        self.weights_file = file = locate(source, "sce.weights")
        self.size, self.weights = backbone.size, fingerprint(file)
        key = f"{settings.backbone}-{self.weights}-{REVISION}"
        self.run = accelerate(lambda: backbone.load(file), key, self.size, compute)

    def new_head(self, clusters: int) -> Head:
        head = Head(self.backbone.channels, self.backbone.grid, clusters)
        return head.requires_grad_(False).eval()

    def untrained_head(self, samples: Sequence[Tensor]) -> Head:
        # Small clusters tell a place from the next. But from another viewpoint, a patch often falls
        # into another of them.
        clusters = self.settings.clusters
        head = self.new_head(math.ceil(clusters / 2) if self.is_sparse else clusters)
        head.fit([tokens.cpu() for tokens in samples])
        return head

    def stored_head(self, state: Arrays) -> Head:
        """From what `fit` returned."""
        head = self.new_head(len(state["head.mal.centres"]))
        learned = {k.removeprefix("head."): v for k, v in state.items() if k.startswith("head.")}
        head.restore(as_tensors(learned))
        return head

    def checkpoint_head(self) -> Head | None:
        """None without a checkpoint, and for one from a training that did not help."""
        if not self.settings.checkpoint:
            return None
        tensors = read_tensors(file := locate(self.settings.checkpoint, "sce.checkpoint"))
        if bytes(tensors.pop("backbone", torch.empty(0)).tolist()).decode() != self.weights:
            raise VprError(
                f"{file} was not made by `vpr train` with these backbone weights. "
                "If a .backbone.safetensors came with it, give that as sce.weights"
            )
        if not tensors:
            return None
        head = self.new_head(len(tensors.get("mal.centres", [0])))
        load_into(head, {"emphasis": head.emphasis} | tensors, file)  # release 0.1.0 has none
        return head

    @torch.no_grad()
    def extract(self, image: Array) -> Tensor:
        return self.run(as_batch(images.resize(image, self.size), self.device))[0].half()

    def fit(self, samples: Sequence[Tensor]) -> Arrays:
        head = self.checkpoint_head()
        self.origin = f"{self.settings.backbone}, {'trained' if head else 'training-free'}"
        if not head:
            head = self.untrained_head(samples)
        head.restore(learned := head.learned())
        state = as_arrays(learned)
        head.to(self.device)
        vectors = torch.cat([head.describe(head.embed(tokens[None].float())) for tokens in samples])
        return {f"head.{name}": array for name, array in state.items()} | Whitening.fit(vectors, 0)

    def load(self, state: Arrays) -> None:
        self.head = self.stored_head(state).to(self.device)
        self.centre = Whitening(state, self.device)

    @torch.inference_mode()
    def describe(self, features: Tensor) -> Description:
        vector, local = self.head(features[None].float())
        return Description(self.centre(vector[0]), quantize(local[0]))
