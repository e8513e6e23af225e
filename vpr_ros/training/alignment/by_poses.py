"""Align a pass by the poses of its camera, where they are in the frame of an earlier pass."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import METRES_PER_RADIAN, Pose, is_odometry_frame
from vpr_ros.common.gps import ENU
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route

MAX_TURN = np.radians(30)  # between two views of one place
MAX_ASIDE = 3.0  # steps of the earlier pass, by which a later one may be beside it
MAX_ALONG = 0.75  # steps. Further from the nearest waypoint, the earlier pass has ended


def align_by_poses(
    map: Map, route: Route, waypoints: Sequence[Place], own: Array, covered: Array
) -> Array:
    """The position on the route's axis of each of `own`, near one of `covered`, or NaN."""
    found = np.full(len(own), np.nan)
    frame_id = waypoints[own[0]].frame_id
    is_posed = np.array([_is_exact(waypoints[index], frame_id, route) for index in own])
    covered = covered[[_is_exact(waypoints[index], frame_id, route) for index in covered]]
    if len(covered) < 2 or not is_posed.any():
        return found

    views, earlier = (
        _views(map, [waypoints[i] for i in part]) for part in (own[is_posed], covered)
    )
    tree = KDTree(earlier)
    usual_step = np.median(tree.query(earlier, k=2)[0][:, 1])
    distance, nearest = tree.query(views)
    step = _steps(earlier, route.position[covered])[nearest]
    squared_length = np.square(step).sum(1).clip(min=1e-12)
    along = ((views - earlier[nearest]) * step).sum(1) / squared_length
    cosine = (views[:, 3:] * earlier[nearest, 3:]).sum(1) / METRES_PER_RADIAN**2
    is_same_view = (
        (distance <= MAX_ASIDE * usual_step)
        & (np.abs(along) <= MAX_ALONG)
        & (cosine >= np.cos(MAX_TURN))
    )
    found[is_posed] = np.where(is_same_view, route.position[covered[nearest]] + along, np.nan)
    return found


def _is_exact(place: Place, frame_id: str, route: Route) -> bool:
    """Whether its pose is in that frame, and good enough to tell it from the next waypoint."""
    if not place.pose or place.frame_id != frame_id or is_odometry_frame(frame_id):
        return False
    return not (frame_id == ENU and place.fix and place.fix.sigma > route.spacing)


def _views(map: Map, places: Sequence[Place]) -> Array:
    """(N, 6): the position of each camera and its optical axis, both in metres."""
    mountings = {row: map.database.camera(row).in_base for row in {p.camera for p in places}}
    poses = [Pose.of(place.pose or ()) @ mountings[place.camera] for place in places]
    return np.array([(*pose.position, *METRES_PER_RADIAN * pose.matrix[:, 2]) for pose in poses])


def _steps(views: Array, position: Array) -> Array:
    """(N, 6) how each view changes with a step along the axis. Zero if it has no neighbour."""
    is_next = np.diff(position) == 1
    ahead = np.diff(views, axis=0) * is_next[:, None]
    total = np.pad(ahead, [(0, 1), (0, 0)]) + np.pad(ahead, [(1, 0), (0, 0)])
    neighbours = np.append(is_next, 0) + np.append(0, is_next)
    return np.asarray(total / neighbours.clip(min=1)[:, None])
