"""Training images, and which of them show the same place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.common.masking import without
from vpr_ros.maps.database import FILE, Database
from vpr_ros.maps.manifest import read_manifest
from vpr_ros.maps.map import Map
from vpr_ros.sources.folder import image_files
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.geotagged import is_msls
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions, Spacing

# Every position is scaled so that the same place is within SAME and another is beyond OTHER.
SAME, OTHER = 1.0, 2.5
REACH = 4.0  # of a neighbourhood
GEOTAG_UNIT = 10.0  # metres, so that these are the usual 10 and 25
MAX_TURN = np.radians(40)
HELD_OUT = 6  # one stretch in so many validates
STRETCH = 8
ALL_IMAGES = SourceOptions(subtask="none")  # the subtasks of MSLS are for evaluation


@dataclass(frozen=True)
class Example:
    load: Callable[[], Array]
    position: tuple[float, float]
    heading: float = 0.0
    augmented: bool = False  # no real picture shows this place on another day


class Examples:
    def __init__(self, sources: Sequence[Path]) -> None:
        groups = [group for source in sources for group in _read(source)]
        self.items = [example for group in groups for example in group]
        self.points = np.array(
            [(*e.position, 10 * OTHER * i) for i, g in enumerate(groups) for e in g]
        )
        self.tree = KDTree(self.points)
        self.headings = np.array([example.heading for example in self.items])
        self.routes = np.array([example.augmented for example in self.items])
        cells = np.floor((self.points - self.points.min(0)) / STRETCH)
        stretch = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
        held_out = stretch % HELD_OUT == min(HELD_OUT // 2, stretch.max())
        usable = self.routes | (
            self.tree.query_ball_point(self.points, SAME, return_length=True) > 1
        )
        self.training, self.validation = (
            np.flatnonzero(usable & side) for side in (~held_out, held_out)
        )
        if not (len(self.training) and len(self.validation)):
            raise VprError(
                f"too little to train on: it takes a route of over {STRETCH} frames, or several "
                "places with two pictures each"
            )

    def positives(self, anchor: int) -> Array:
        near = np.array(self.tree.query_ball_point(self.points[anchor], SAME, return_sorted=True))
        facing = np.cos(self.headings[near] - self.headings[anchor]) >= np.cos(MAX_TURN)
        others = near[facing & ((near != anchor) | self.routes[anchor])]
        return others if len(others) else np.array([anchor])

    def around(self, centre: int, count: int, rng: np.random.Generator) -> Array:
        """An example, one of its positives, and a random few of the others near it."""
        near = self.tree.query_ball_point(self.points[centre], REACH, return_sorted=True)
        return np.append(
            rng.permutation(near)[:count], [centre, rng.choice(self.positives(centre))]
        )

    def distances(self, anchors: Array, others: Array) -> Array:
        return np.linalg.norm(self.points[anchors, None] - self.points[others], axis=2)


def _read(path: Path) -> list[list[Example]]:
    """Groups of examples, each with coordinates of its own."""
    if (path / FILE).is_file():
        database = Database(path)
        mask = Map(path).mask if read_manifest(database) else None

        def load(place: int) -> Array:
            return without(mask, database.pixels(place))

        return [_route([partial(load, place) for place in database.kept_places()])]
    if not path.is_dir() or is_msls(path) or image_files(path) or (path / "metadata.yaml").exists():
        source = open_source(path, ALL_IMAGES, Spacing())
        if source.frame_id == "utm":
            return [[_geotagged(frame) for frame in source.frames]]
        return [_route([frame.load for frame in source.frames])]
    folders = sorted(sub for sub in path.iterdir() if sub.is_dir() and not sub.name.startswith("."))
    if not folders:
        raise VprError(f"no images in {path}")
    if not all(is_msls(folder) or image_files(folder) for folder in folders):
        return [group for folder in folders for group in _read(folder)]  # cities, or splits
    parts = [list(open_source(folder, ALL_IMAGES).frames) for folder in folders]
    if parts[0][0].pose:  # a database and its queries
        return [[_geotagged(frame) for part in parts for frame in part]]
    return [[Example(f.load, (STRETCH * i, 0)) for i, part in enumerate(parts) for f in part]]


def _route(loads: list[Callable[[], Array]]) -> list[Example]:
    return [Example(load, (index, 0), augmented=True) for index, load in enumerate(loads)]


def _geotagged(frame: Frame) -> Example:
    if not frame.pose:
        raise VprError(f"{frame.name} has no geotag, unlike the other images")
    east, north, _ = frame.pose.position / GEOTAG_UNIT
    return Example(frame.load, (east, north), frame.pose.rotation.as_rotvec()[2])
