"""A further camera of the recorder. Its frames go with the keyframes of the first."""

import math
import time
from collections import deque
from typing import Any

from vpr_ros.common import images
from vpr_ros.common.geometry import SECOND
from vpr_ros.nodes.base import VprNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.camera_watch import CameraWatch
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.messages import Message, from_time
from vpr_ros.sources.rig import MAX_SKEW, NO_MOUNTING


class Moment:
    """The frame that has come nearest in time to one of the first camera, so far."""

    def __init__(self, time: float) -> None:
        self.time, self.skew = time, MAX_SKEW / SECOND
        self.message: Message | None = None

    def offer(self, message: Message, received: float) -> None:
        if (skew := abs(received - self.time)) < self.skew:
            self.message, self.skew = message, skew


class OtherCamera:
    def __init__(self, node: VprNode[Any], topic: str, watch: CameraWatch) -> None:
        self.node, self.watch = node, watch
        self.last: tuple[Message, float] = None, -math.inf
        self.open_moments: deque[Moment] = deque()
        self.camera = Camera(node, topic, self._on_frame, depth=5)

    def moment(self, now: float) -> Moment:
        """For a frame of the first camera that has just come."""
        (moment := Moment(now)).offer(*self.last)
        while self.open_moments and now - self.open_moments[0].time > MAX_SKEW / SECOND:
            self.open_moments.popleft()
        self.open_moments.append(moment)
        return moment

    def frame(self, moment: Moment) -> Frame | None:
        if not (moment.message and (decoded := self.camera.read(moment.message))):
            return None
        header, image = decoded
        camera = self.watch.at(header, images.size(image))
        if not camera.mounting:
            self.node.warn(f"{self.camera.topic} is not recorded: {NO_MOUNTING}")
            return None
        stamp, image = from_time(header.stamp), images.fit_within(image, images.KEYFRAME_SIDE)
        return Frame(str(stamp), image.view, stamp, camera=camera)

    def _on_frame(self, message: Message) -> None:
        self.last = message, time.monotonic()
        while self.open_moments:
            self.open_moments.popleft().offer(*self.last)
