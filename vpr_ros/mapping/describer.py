"""From a stored image to the rows that a map keeps of it."""

from typing import Any

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.masking import Mask, prepared
from vpr_ros.networks.hardware import limit_torch
from vpr_ros.retrieval.indexes import row_of
from vpr_ros.settings import Compute, Sections
from vpr_ros.techniques import registry
from vpr_ros.techniques.base import described, largest_size

Features = dict[str, Any]  # what each technique's `extract` makes of one image
Rows = dict[str, Arrays]  # of one place, for each technique


class Describer:
    def __init__(self, recipe: Sections, compute: Compute) -> None:
        self.recipe, self.compute = recipe, compute.side_by_side()
        self.techniques = {
            name: registry.create(name, settings, self.compute) for name, settings in recipe.items()
        }
        self.size = largest_size(self.techniques.values())
        self.mask: Mask | None = None
        self.states: dict[str, Arrays] = {}  # the fit of each technique

    @property
    def weights(self) -> list[str]:
        return [technique.weights for technique in self.techniques.values()]

    def load(self, states: dict[str, Arrays]) -> None:
        self.states = states
        for name, technique in self.techniques.items():
            technique.load(states[name])

    def prepare(self, stored: bytes) -> Array:
        return prepared(images.decode(stored), self.mask, self.size)

    def rows(self, stored: bytes, extracted: Features | None = None) -> Rows:
        """`extracted` are those of its features that are known. This is safe on several threads."""
        limit_torch(self.compute.thread_count)
        features = dict(extracted or {})
        if missing := [name for name in self.techniques if name not in features]:
            image = self.prepare(stored)
            features |= {name: self.techniques[name].extract(image) for name in missing}
        return {n: row_of(t, described(t, features[n])) for n, t in self.techniques.items()}
