"""Localise a map against itself, to learn the shape of its route and its look-alikes."""

from collections.abc import Iterator, Sequence

import numpy as np

from vpr_ros import images
from vpr_ros.arrays import Array, Arrays, robust_zscore
from vpr_ros.geometry import Pose
from vpr_ros.maps.database import Database, Place
from vpr_ros.matching.route import TWINS
from vpr_ros.parallel import ordered_map
from vpr_ros.progress import progress
from vpr_ros.settings import cores
from vpr_ros.techniques.index import Index

STANDING = 0.98  # the correlation of pictures that were taken from one spot
STANDING_METRES = 0.25
APART = 5  # spots along the route, beyond which a similar view is no mere neighbour
RUN = 3  # spots on either side that must be seen twice as well


def survey(database: Database, indexes: Sequence[Index]) -> Arrays:
    """The arrays of a `Route`."""
    starts, recording, positions = map(np.array, zip(*_spots(database), strict=True))
    first = np.append(starts, len(database))
    middle = (first[:-1] + first[1:] - 1) // 2
    count = len(middle)
    own, following = np.zeros(count), np.zeros(count)
    rivals, likeness = np.full((count, TWINS), -1), np.zeros((count, TWINS))
    for spot in progress(range(count), "surveying", unit="place"):
        scores = (index.scores(index.vector(middle[spot])).cpu().numpy() for index in indexes)
        z = np.mean([robust_zscore(vector[middle]) for vector in scores], axis=0)
        own[spot], following[spot] = z[spot], z[(spot + 1) % count]
        peak = spot
        for rank in range(TWINS):
            z[max(peak - APART, 0) : peak + APART + 1] = 0
            peak = int(z.argmax())
            rivals[spot, rank], likeness[spot, rank] = peak, z[peak]

    joined = np.append(np.diff(recording) == 0, False)  # whether a spot leads to the next
    strength = np.zeros(count)
    for index in np.unique(recording):
        pairs = joined & (recording == index)
        if _in_order(following[pairs]):
            strength[pairs] = (following[pairs] / np.quantile(following[pairs], 0.6)).clip(0, 1)
        else:
            joined[pairs] = False

    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)[joined[:-1]]
    spacing = np.median(steps[known]) if (known := np.isfinite(steps)).any() else np.nan
    neighbourly = np.minimum(following, np.roll(following, 1))
    twins = np.where(
        joined.any(),
        _continues(np.where(likeness > np.maximum(0.6 * neighbourly, 4)[:, None], rivals, -1)),
        likeness > 0.9 * own[:, None],
    )
    # Where there are poses, they tell a second visit from a place that merely looks the same.
    distance = np.linalg.norm(positions[rivals] - positions[:, None], axis=2)
    twins &= ~((recording[rivals] == recording[:, None]) & (distance > APART * spacing))
    return {
        "first": first,
        "joined": joined,
        "strength": strength.astype(np.float32),
        "twins": np.where(twins, rivals, -1).astype(np.int32),
        "spacing": np.array([spacing]),
    }


def _spots(database: Database) -> Iterator[tuple[int, int, Array]]:
    """The first place, the recording and the position of each spot. A stop is one spot."""

    def look(index: int) -> tuple[Place, Array]:
        picture = images.thumbnail(database.pixels(index))
        return database.places(index, index + 1)[0], picture

    anchor: tuple[Place, Array] | None = None
    for place, picture in ordered_map(look, range(len(database)), cores()):
        if anchor and anchor[0].recording == place.recording and anchor[1] @ picture >= STANDING:
            start, here = anchor[0].pose, place.pose
            if not (start and here) or Pose.of(start).travel(Pose.of(here)) < STANDING_METRES:
                continue
        anchor = place, picture
        yield place.id, place.recording, np.array(place.pose[:3] if place.pose else [np.nan] * 3)


def _in_order(following: Array) -> bool:
    """Whether consecutive spots resemble each other more than any two do."""
    if len(following) < 8:
        return bool(len(following))  # too few to tell, and most recordings are in order
    return bool(np.mean(following > 0) > 0.5 + min(1.5 / np.sqrt(len(following)), 0.3))


def _continues(rivals: Array) -> Array:
    """Which rivals (S, TWINS) move along with the route, as a second pass does."""
    votes = np.zeros(rivals.shape)
    for step in (*range(-RUN, 0), *range(1, RUN + 1)):
        theirs = np.roll(rivals, -step, axis=0)[:, None]
        pace = (theirs - rivals[..., None]) / step
        votes += ((theirs >= 0) & (pace >= 0.3) & (pace <= 3)).any(2)
    return (rivals >= 0) & (votes >= RUN)
