"""Pictures of matches."""

from collections.abc import Sequence

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array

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
