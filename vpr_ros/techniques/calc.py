"""CALC (Merrill and Huang, 2018), which trains itself on the map's images as its authors did:
from one view of an image, predict the HOG of another."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.progress import progress
from vpr_ros.networks import calc
from vpr_ros.networks.tensors import load_into, read_tensors
from vpr_ros.networks.weights import locate
from vpr_ros.settings import Settings
from vpr_ros.techniques.base import Description, Technique, as_arrays, as_tensors

BATCH = 16
TARGET = cv2.HOGDescriptor((16, 32), (16, 16), (16, 16), (8, 8), 2)


class CalcSettings(Settings):
    checkpoint: str = Field("", description="The encoder's tensors; empty trains on the map.")
    steps: int = Field(500, ge=10, le=1_000_000, description="Training steps of 16 pairs.")


class Calc(Technique[CalcSettings]):
    is_baseline = True
    Config = CalcSettings
    size = calc.SIZE
    heavy = False

    def extract(self, image: Array) -> Array:
        yuv = cv2.cvtColor(image, cv2.COLOR_BGR2YUV)
        yuv[..., 0] = cv2.equalizeHist(np.ascontiguousarray(yuv[..., 0]))
        grey = images.grey(cv2.cvtColor(yuv, cv2.COLOR_YUV2BGR))
        return cv2.resize(grey, calc.SIZE, interpolation=cv2.INTER_CUBIC)

    def fit(self, samples: Sequence[Array]) -> Arrays:
        if self.settings.checkpoint:
            file = locate(self.settings.checkpoint, "calc.checkpoint")
            load_into(encoder := calc.encoder(), read_tensors(file), file)
        else:
            encoder = train(samples, self.settings.steps, self.device)
        self.origin = "from a checkpoint" if self.settings.checkpoint else "trained on the map"
        return as_arrays(encoder.state_dict())

    def load(self, state: Arrays) -> None:
        self.encoder = calc.encoder().requires_grad_(False)
        load_into(self.encoder, as_tensors(state), "the map")
        self.encoder.to(self.device)

    def describe(self, features: Array) -> Description:
        return Description(self.encoder(_as_batch([features], self.device))[0])


def train(greys: Sequence[Array], steps: int, device: torch.device) -> nn.Sequential:
    rng = np.random.default_rng(0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = nn.Sequential(encoder := calc.encoder(), calc.decoder())
    # In so short a training the four output channels die, unless they are normalised.
    encoder[calc.LAST] = nn.Sequential(last := encoder[calc.LAST], norm := nn.BatchNorm2d(4))
    model.to(device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1.5e-3, total_steps=steps)
    for _ in progress(range(steps), "training calc", unit="step"):
        seen, other = zip(
            *(_pair(greys[i], rng) for i in rng.choice(len(greys), BATCH).tolist()), strict=True
        )
        target = torch.tensor(np.stack([TARGET.compute(view) for view in other]), device=device)
        optimizer.zero_grad()
        F.mse_loss(model(_as_batch(seen, device)), target).backward()
        optimizer.step()
        schedule.step()
    encoder[calc.LAST] = nn.utils.fuse_conv_bn_eval(cast(nn.Conv2d, last.eval()), norm.eval())
    return encoder


def _pair(grey: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """An image and a view of it from elsewhere, in either order."""
    warped = images.random_view(grey, rng, 0.25)
    return (grey, warped) if rng.random() < 0.5 else (warped, grey)


def _as_batch(greys: Sequence[Array], device: torch.device) -> Tensor:
    batch = torch.tensor(np.stack(greys), device=device)[:, None] / 255
    return batch.to(memory_format=torch.channels_last)
