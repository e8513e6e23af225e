"""NetVLAD from a published checkpoint, or else ImageNet's VGG-16 with clusters from the map."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays, as_array
from vpr_ros.networks import netvlad
from vpr_ros.networks.hardware import has_bfloat16
from vpr_ros.networks.pixels import as_batch
from vpr_ros.networks.vlad import subsample
from vpr_ros.networks.weights import fingerprint, locate
from vpr_ros.settings import Compute, Settings
from vpr_ros.techniques.base import Description, Technique, as_arrays, as_tensors
from vpr_ros.techniques.whitening import Whitening


class NetvladSettings(Settings):
    weights: str = Field(
        "hf://timm/vgg16.tv_in1k/model.safetensors",
        description="A NetVLAD checkpoint (.mat, .pth.tar) or a plain VGG-16.",
    )


class Netvlad(Technique[NetvladSettings]):
    is_baseline = True
    Config = NetvladSettings
    samples = 200

    def __init__(self, settings: NetvladSettings, compute: Compute) -> None:
        super().__init__(settings, compute)
        file = locate(settings.weights, "netvlad.weights")
        vgg, self.published = netvlad.load(file)
        self.precision = torch.float32
        if compute.precision == "auto" and self.device.type == "cuda":
            self.precision = torch.float16
        elif compute.precision == "auto" and has_bfloat16():
            self.precision = torch.bfloat16
        self.vgg, self.weights = vgg.to(self.device, self.precision).eval(), fingerprint(file)
        self.origin = "ImageNet VGG-16, clusters and whitening fitted on the map"
        if self.published:
            self.origin = f"trained checkpoint {file.name}"

    @torch.no_grad()
    def extract(self, image: Array) -> Tensor:
        batch = as_batch(images.resize(image, self.size), self.device)
        tokens: Tensor = self.vgg(batch.to(self.precision, memory_format=torch.channels_last))
        return tokens[0].half()

    @torch.no_grad()
    def fit(self, samples: Sequence[Tensor]) -> Arrays:
        if self.published:
            return {}
        pool = netvlad.Pool()
        pool.fit(subsample(torch.cat(list(samples)).cpu()))
        vectors = torch.cat([pool(tokens[None].float().cpu()) for tokens in samples])
        return as_arrays(pool.state_dict()) | Whitening.fit(vectors.numpy(), 48)

    def load(self, state: Arrays) -> None:
        self.pool = (self.published or netvlad.Pool()).requires_grad_(False).to(self.device)
        self.pool.load_state_dict(as_tensors(state), strict=False)
        self.whiten = np.asarray if self.published else Whitening(state)

    def describe(self, features: Tensor) -> Description:
        return Description(self.whiten(as_array(self.pool(features[None].float())[0])))
