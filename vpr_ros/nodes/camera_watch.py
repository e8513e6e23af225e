"""Listen for the CameraInfo that goes with a node's images, and look up the camera's mounting."""

import math
import time
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from vpr_ros.common.camera import Camera
from vpr_ros.common.images import Size
from vpr_ros.nodes.base import VprNode, qos_following
from vpr_ros.nodes.tf_listener import TfListener
from vpr_ros.sources.cameras import Cameras, info_topics
from vpr_ros.sources.messages import CAMERA_INFO, from_time
from vpr_ros.sources.options import CameraOptions

POLL_PERIOD = 0.5  # seconds between looks for a publisher
START_WAIT = 2.0  # seconds from the first image, in which CameraInfo and TF are waited for


class CameraWatch:
    def __init__(
        self, node: VprNode[Any], tf: TfListener, topic: str, options: CameraOptions
    ) -> None:
        self.node, self.tf = node, tf
        image = node.resolve_topic_name(topic)
        self.cameras = Cameras(options, node.params, image, tf.transforms)
        self.topics = [options.info_topic] if options.info_topic else info_topics(image)
        self.subscription: Any = None
        self.offer: object = None  # the topic and QoS of that subscription
        self.unread: bytes | None = None  # most messages are never looked at
        self.first_image = math.inf
        if not self.cameras.given.file:
            self.node.every(POLL_PERIOD, self._connect)

    def is_starting(self, image: Header) -> bool:
        """Whether an image should wait for something that has a publisher, but has not come."""
        now = time.monotonic()
        self.first_image = min(self.first_image, now)
        if now - self.first_image >= START_WAIT:
            return False
        if not self.cameras.given.file:
            self._connect()
            self._read()
            if self.subscription and not self.cameras.reported:
                return True
        mounting = self.cameras.mounting(image.frame_id, from_time(image.stamp))
        return not mounting and self.tf.awaits_static()

    def at(self, image: Header, size: Size) -> Camera:
        self._read()
        warned = self.cameras.warning
        camera = self.cameras.at(image.frame_id, from_time(image.stamp), size)
        if self.cameras.warning not in ("", warned):
            self.node.warn(self.cameras.warning)
        return camera

    def _read(self) -> None:
        if self.unread:
            self.cameras.add_info(deserialize_message(self.unread, CameraInfo))
            self.unread = None

    def _connect(self) -> None:
        for topic in map(self.node.resolve_topic_name, self.topics):
            found = self.node.get_publishers_info_by_topic(topic)
            if publishers := [info for info in found if info.topic_type == CAMERA_INFO]:
                self._subscribe(topic, qos_following(publishers, depth=1))
                return

    def _subscribe(self, topic: str, qos: Any) -> None:
        if (topic, qos) == self.offer:
            return
        if self.subscription:
            self.node.destroy_subscription(self.subscription)
        self.offer = topic, qos
        self.subscription = self.node.create_subscription(
            CameraInfo, topic, self._on_info, qos, raw=True
        )

    def _on_info(self, data: bytes) -> None:
        self.unread = data
