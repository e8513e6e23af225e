"""A robot with a front and a rear camera on the synthetic street."""

import math
from dataclasses import replace
from functools import cache, partial

from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.street import CAMERA, Street

LENGTH = 60
FRONT = CAMERA
REAR = replace(CAMERA, mounting=tuple((Pose.planar(0, 0, math.pi) @ CAMERA.in_base).values()))


@cache
def street(seed):
    return Street(LENGTH, seed)


def looking(x, y, backwards):
    """The houses that are seen when looking backwards are those of another street."""
    return street(1).view(LENGTH - x, -y) if backwards else street(0).view(x, y)


def drive(positions, y=0.0, returning=False, calibrated=False, cameras=2):
    frames = []
    for index, x in enumerate(positions):
        pose = Pose.planar(x, y, math.pi * returning)
        front, rear = (
            Frame(
                f"{index}.jpg",
                partial(looking, x, y, backwards=(camera is REAR) != returning),
                (index + 1) * SECOND,
                pose,
                camera=camera if calibrated else replace(camera, calibration=None),
            )
            for camera in (FRONT, REAR)
        )
        frames.append(replace(front, others=(rear,)[: cameras - 1]))
    return Source("street", frames, len(frames), "map")
