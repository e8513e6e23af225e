"""Pictures of matches, and where to draw the places of a map."""

from collections.abc import Sequence
from itertools import groupby

import cv2
import numpy as np

from vpr_ros import images
from vpr_ros.arrays import Array
from vpr_ros.maps.database import Place
from vpr_ros.sources.tracks import is_odometry_frame

PANEL = (400, 300)
GREEN, AMBER, RED = (80, 200, 60), (0, 180, 255), (60, 60, 230)  # BGR


def state(accepted: bool, tracking: bool) -> tuple[str, tuple[int, int, int]]:
    return ("accepted", GREEN) if accepted else ("unsure", AMBER) if tracking else ("lost", RED)


def side_by_side(
    query: Array, place: Array, caption: str, colour: Sequence[int], pairs: Array | None = None
) -> Array:
    """`pairs` are rows of x, y, x, y from 0 to 1 and a strength; the strongest are drawn."""
    picture = np.hstack([images.resize(image, PANEL) for image in (query, place)])
    for row in () if pairs is None else pairs[np.argsort(-pairs[:, 4])[:30]]:
        start, end = (
            ((row[:4].reshape(2, 2) + np.array([[0, 0], [1, 0]])) * PANEL).astype(int).tolist()
        )
        cv2.line(picture, start, end, (255, 230, 120), 1, cv2.LINE_AA)
        for point in (start, end):
            cv2.circle(picture, point, 3, (255, 230, 120), -1, cv2.LINE_AA)
    bar = np.full((30, picture.shape[1], 3), colour, np.uint8)
    cv2.putText(bar, caption, (8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
    return np.vstack([bar, picture])


def layout(places: Sequence[Place]) -> tuple[str, Array]:
    """A frame, and a point in it for each place. Recordings with no poses in that frame wind
    back and forth beside the others, a metre apart."""
    frames = [place.frame_id for place in places if place.pose]
    frame_id = min(frames, key=is_odometry_frame, default="map")  # the first map frame, if any
    points, width = np.zeros((len(places), 3)), max(10, round(2 * len(places) ** 0.5))
    posed = {p.id: p.pose[:3] for p in places if p.pose and p.frame_id == frame_id}
    y = min((position[1] - 4 for position in posed.values()), default=0.0)
    for _, members in groupby(places, lambda place: place.recording):
        ids = [place.id for place in members]
        if known := [index for index in ids if index in posed]:
            axes = np.transpose([posed[index] for index in known])
            points[ids] = np.transpose([np.interp(ids, known, axis) for axis in axes])
        else:
            row, column = np.divmod(np.arange(len(ids)), width)
            points[ids, 0] = np.where(row % 2, width - 1 - column, column)
            points[ids, 1] = y - 3 * row
            y -= 3 * row[-1] + 5
    return frame_id, points
