"""Keep a picture that is frozen, while the robot drives on, out of a map."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from vpr_ros.common.images import thumbnail
from vpr_ros.sources.frames import Frame

FROZEN_CORRELATION = 1 - 1e-6  # a camera's noise keeps two pictures from being this alike
MAX_METRES = 2.0  # over which a picture may stay the same, as of a far scene in a simulator


def without_freezes(keyframes: Iterable[Frame], source: str) -> Iterator[Frame]:
    """Of a freeze, only the first keyframe has its true pose."""
    for first, *repeats in _with_the_same_picture(keyframes):
        yield first
        poses = [frame.pose for frame in (first, *repeats) if frame.pose]
        if all(poses[0].separation(pose)[0] <= MAX_METRES for pose in poses):
            yield from repeats
        else:
            logging.getLogger(__name__).warning(
                "warning: %s: the picture is frozen after %s, so %d keyframes are left out",
                *(source, first.name, len(repeats)),
            )


def _with_the_same_picture(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """The frames of a group share one image, so that a long freeze takes no memory."""
    group: list[Frame] = []
    shared = None
    for frame in frames:
        picture = thumbnail(frame.load())
        if shared is not None and picture @ shared >= FROZEN_CORRELATION:
            group.append(replace(frame, load=group[0].load))
            continue
        if group:
            yield group
        group, shared = [frame], picture
    if group:
        yield group
