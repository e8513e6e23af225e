"""What the loop finder has seen: the places of a stored map, if any, and then those of the drive.

A place is known here by its row. Without a stored map, the techniques are fitted to the drive so
far, and again a few times as that grows.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import Camera
from vpr_ros.common.growing import GrowingArray
from vpr_ros.common.masking import Mask, prepared
from vpr_ros.localizer.localizer import Scored
from vpr_ros.mapping.fixed_pixels import learn_mask
from vpr_ros.mapping.loops.descriptors import Descriptions, Descriptors
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map
from vpr_ros.networks.hardware import inference
from vpr_ros.retrieval.retriever import restore
from vpr_ros.settings import Compute, Sections
from vpr_ros.techniques import registry
from vpr_ros.techniques.base import described, largest_size

FITS = (12, 30, 90, 270)  # numbers of places. More than the last would hardly change the fit


@dataclass(frozen=True)
class Picture:
    """One image, with the work on it that does not depend on the memory."""

    jpeg: bytes  # at the size of stored images
    thumbnail: Array
    mask: Mask | None  # under which `features` were extracted
    features: dict[str, Any]  # of each technique. Empty for an image with nothing in it


class Memory:
    def __init__(self, map: Map | None, recipe: Sections, compute: Compute) -> None:
        """With a `map`, `recipe` only holds settings such as where the weights are."""
        self.map, self.compute, self.mapped = map, compute, len(map) if map else 0
        if map:
            self.techniques = {
                n: restore(map, n, compute, recipe.get(n, {})) for n in map.techniques
            }
        else:
            self.techniques = {n: registry.create(n, recipe[n], compute) for n in recipe}
        self.size = largest_size(self.techniques.values())
        self.mask = map.mask if map else None
        self.descriptors = Descriptors(self.techniques, map, compute) if map else None
        self.to_fit: list[Picture] | None = None if map else []  # until the last fit
        self.added: list[tuple[Place, Camera]] = []
        self.jpegs = GrowingArray(np.zeros(0, np.uint8))
        self.jpeg_offsets = [0]

    def __len__(self) -> int:
        return self.mapped + len(self.added)

    def look(self, image: Array) -> Picture:
        """This is safe on several threads."""
        image, mask = images.fit_within(image, images.KEYFRAME_SIDE), self.mask
        small = prepared(image, mask, self.size)
        techniques = {} if images.is_blank(small) else self.techniques
        with inference(threads=1):
            features = {name: technique.extract(small) for name, technique in techniques.items()}
        return Picture(images.encode_jpeg(image), images.thumbnail(small), mask, features)

    def describe(self, picture: Picture) -> Descriptions:
        """Empty before the first fit."""
        features = picture.features if self.descriptors else {}
        return {name: described(self.techniques[name], each) for name, each in features.items()}

    def score(self, descriptions: Descriptions) -> Scored:
        if not (self.descriptors and descriptions):
            return Scored({})
        local = next((name for name, each in descriptions.items() if each.local is not None), None)
        consensus = (
            partial(self.descriptors.consensus, local, descriptions[local]) if local else None
        )
        return Scored(self.descriptors.scores(descriptions), consensus)

    def add(self, place: Place, camera: Camera, picture: Picture, seen: Descriptions) -> int:
        """Returns its row."""
        self.added.append((place, camera.for_image(images.size_of(picture.jpeg))))
        self.jpegs.append(np.frombuffer(picture.jpeg, np.uint8))
        self.jpeg_offsets.append(self.jpegs.count)
        if self.descriptors:
            self.descriptors.add(seen)
        if self.to_fit is not None:
            self.to_fit.append(picture)
            if len(self.to_fit) in FITS:
                pictures = self._fit(self.to_fit)
                self.to_fit = pictures if len(pictures) < FITS[-1] else None
        return len(self) - 1

    def place(self, row: int) -> Place:
        return self.map.place(row) if self.map and row < self.mapped else self._added(row)[0]

    def camera(self, row: int) -> Camera:
        return self.map.camera(row) if self.map and row < self.mapped else self._added(row)[1]

    def image(self, row: int) -> bytes:
        if self.map and row < self.mapped:
            return self.map.database.image(row)
        start, stop = (self.jpeg_offsets[row - self.mapped + i] for i in (0, 1))
        return self.jpegs.rows[start:stop].tobytes()

    def _added(self, row: int) -> tuple[Place, Camera]:
        return self.added[row - self.mapped]

    def _fit(self, pictures: list[Picture]) -> list[Picture]:
        """Returns the pictures, under the mask that they have shown."""

        def load(row: int) -> Array:
            return images.decode(pictures[row].jpeg)

        may_mask = not all(technique.is_baseline for technique in self.techniques.values())
        masked = learn_mask(range(len(pictures)), load) if may_mask else None
        if masked is not None or self.mask:
            self.mask = None if masked is None else Mask(masked)
            again = [self.look(load(row)) for row in range(len(pictures))]
            pictures = [
                replace(old, features=new.features or old.features)
                for old, new in zip(pictures, again, strict=True)
            ]
        for name, technique in self.techniques.items():
            technique.load(technique.fit([picture.features[name] for picture in pictures]))
        self.descriptors = Descriptors(self.techniques, None, self.compute)
        for picture in pictures:
            self.descriptors.add(self.describe(picture))
        return pictures
