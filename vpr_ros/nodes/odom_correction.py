"""Publish the transform from the map's frame to the odometry's."""

import time
from collections import deque
from typing import Any

from tf2_msgs.msg import TFMessage

from vpr_ros.common.geometry import SECOND, is_odometry_frame
from vpr_ros.localizer.correction import Correction
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.nodes.base import VprNode
from vpr_ros.nodes.conversions import transform_message
from vpr_ros.nodes.parameters import MusicParameters
from vpr_ros.nodes.tf_listener import TfListener
from vpr_ros.sources.transforms import HISTORY, Transforms

PERIOD = 0.05  # seconds
# As AMCL does, the transform is dated ahead, so that a look-up at the present never has to wait.
AHEAD = SECOND // 2
ODOMETRY_WAIT = 1.0  # seconds that a pose waits for the odometry at its stamp
OWN_STAMPS = 200  # that are remembered, to tell our transforms from another node's


class OdomCorrection:
    def __init__(self, node: VprNode[MusicParameters]) -> None:
        self.node, self.correction = node, Correction()
        self.odom_frame = node.params.odom_frame.lstrip("/")
        self.base_frame = node.params.base_frame.lstrip("/")
        self.transforms = Transforms(keep=HISTORY)
        self.tf = TfListener(node, self.transforms)
        self.waiting: deque[tuple[Estimate, int, float]] = (
            deque()
        )  # with its stamp, and when it came
        self.own_stamps: deque[int] = deque(maxlen=OWN_STAMPS)
        self.publishers: dict[str, Any] = {}
        node.every(PERIOD, self._tick)

    def on_estimate(self, estimate: Estimate, stamp: int) -> None:
        if is_odometry_frame(estimate.frame_id):
            self.node.warn(f"no TF: the origin of '{estimate.frame_id}' moves at each boot")
        else:
            self.waiting.append((estimate, stamp, time.monotonic()))
            self._tick()

    def forget(self) -> None:
        """Publish nothing until the next pose."""
        self.correction = Correction()
        self.waiting.clear()

    def on_time_jump(self) -> None:
        self.forget()
        self.transforms.moving.clear()

    def _tick(self) -> None:
        while self.waiting and self._take(*self.waiting[0]):
            self.waiting.popleft()
        latest = self.transforms.latest(self.odom_frame, self.base_frame)
        if not self.correction.odom_in_map or latest is None:
            return
        if self._has_rival(latest):
            self.node.warn(f"no TF: another node publishes the parent of '{self.odom_frame}'")
        elif latest + AHEAD not in self.own_stamps:  # tf2 warns of a repeated stamp
            self.own_stamps.append(latest + AHEAD)
            frames = self.correction.frame_id, self.odom_frame
            message = transform_message(self.correction.odom_in_map, *frames, latest + AHEAD)
            self._publisher().publish(TFMessage(transforms=[message]))

    def _take(self, estimate: Estimate, stamp: int, came_at: float) -> bool:
        """Whether the pose has been dealt with."""
        if odometry := self.transforms.lookup(self.odom_frame, self.base_frame, stamp):
            self.correction.update(estimate, odometry)
        elif time.monotonic() - came_at < ODOMETRY_WAIT:
            return False
        else:
            self.node.warn(
                f"no TF: it does not lead from '{self.odom_frame}' to '{self.base_frame}' "
                "at the image's stamp; check odom_frame, base_frame and the camera's clock"
            )
        return True

    def _has_rival(self, now: int) -> bool:
        """A frame has one parent, so two localisers would make the robot jump between them."""
        link = self.transforms.moving.get(self.odom_frame)
        recent = [s.stamp for s in link.samples if s.stamp >= now - SECOND] if link else []
        is_static = self.odom_frame in self.transforms.static
        return is_static or any(stamp not in self.own_stamps for stamp in recent)

    def _publisher(self) -> Any:
        """On the topic that has the robot's odometry."""
        if self.tf.topic not in self.publishers:
            self.publishers[self.tf.topic] = self.node.create_publisher(
                TFMessage, self.tf.topic, 10
            )
        return self.publishers[self.tf.topic]
