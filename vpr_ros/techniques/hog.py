"""Histograms of oriented gradients (Dalal and Triggs, 2005) over the whole image."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import Field

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.settings import Compute, Settings
from vpr_ros.techniques.base import Description, Technique
from vpr_ros.techniques.whitening import Whitening


class HogSettings(Settings):
    published: bool = Field(
        False, description="Colour at 512x512 as in VPR-Bench, not grey at 128x96 and whitened."
    )


class Hog(Technique[HogSettings]):
    Config = HogSettings
    heavy = False

    def __init__(self, settings: HogSettings, compute: Compute) -> None:
        super().__init__(settings, compute)
        self.is_baseline = settings.published
        self.size, cell = ((512, 512), 16) if settings.published else ((128, 96), 8)
        self.hog = cv2.HOGDescriptor(self.size, (16, 16), (8, 8), (cell, cell), 9)

    def extract(self, image: Array) -> Array:
        if self.settings.published:
            return np.asarray(self.hog.compute(cv2.resize(image, self.size)))
        return np.asarray(self.hog.compute(images.resize(images.grey(image), self.size)))

    def fit(self, samples: Sequence[Array]) -> Arrays:
        return {} if self.settings.published else Whitening.fit(np.stack(samples), 32)

    def load(self, state: Arrays) -> None:
        self.whiten = np.asarray if self.settings.published else Whitening(state)

    def describe(self, features: Array) -> Description:
        return Description(self.whiten(features))
