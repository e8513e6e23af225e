"""The matches of a query's keypoints with the points of several places."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import Calibration
from vpr_ros.verification import keypoints, pnp
from vpr_ros.verification.keypoints import Keypoints
from vpr_ros.verification.landmarks import Landmarks

MIN_PLACE_MATCHES = 3  # for a place to support a pose


class Query(NamedTuple):
    image: Array  # 8-bit grey
    calibration: Calibration


class Pool(NamedTuple):
    pairs: pnp.Correspondences
    keypoint: Array  # (M,) of the query
    owner: Array  # (M,) an index into `places`
    places: list[Landmarks]

    def where(self, kept: Array) -> "Pool":
        pairs = pnp.Correspondences(self.pairs.points[kept], self.pairs.rays[kept])
        return Pool(pairs, self.keypoint[kept], self.owner[kept], self.places)

    def counts(self) -> Array:
        """Of matches, for each of `places`."""
        return np.bincount(self.owner, minlength=len(self.places))

    def supporters(self) -> list[Landmarks]:
        """The places with some of the matches, in the frame of the one with most."""
        counts = self.counts()
        leader = self.places[counts.argmax()].place
        is_enough = counts >= min(MIN_PLACE_MATCHES, counts.max())
        some = (self.places[index] for index in np.flatnonzero(is_enough))
        return [each for each in some if each.place.shares_frame_with(leader)]


def pooled_matches(query: Query, described: Keypoints, places: Sequence[Landmarks]) -> Pool:
    rays = query.calibration.rays(described.pixels)
    matches = [keypoints.match(described.descriptors, place.descriptors) for place in places]
    points = [place.points[found.second] for place, found in zip(places, matches, strict=True)]
    keypoint = np.concatenate([found.first for found in matches])
    owner = np.repeat(np.arange(len(places)), [len(found.first) for found in matches])
    pairs = pnp.Correspondences(np.concatenate(points), rays[keypoint])
    return Pool(pairs, keypoint, owner, list(places)).where(query.calibration.sees(pairs.rays))
