"""Subscribe to images in whatever type and QoS their publishers offer."""

import time
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image

from vpr_ros.arrays import Array
from vpr_ros.errors import VprError
from vpr_ros.nodes.base import VprNode
from vpr_ros.sources.messages import COMPRESSED, RAW, Message, decode_image

TYPES = {RAW: Image, COMPRESSED: CompressedImage}
SILENCE = 5.0  # seconds without an image, after which the log says why


class Camera:
    """Frames arrive serialised, so that one that is dropped costs next to nothing."""

    def __init__(
        self, node: VprNode[Any], topic: str, on_frame: Callable[[Message], None], depth: int = 1
    ) -> None:
        self.node, self.on_frame, self.depth = node, on_frame, depth
        self.topic = node.resolve_topic_name(topic)
        self.offer: tuple[str, str, bool, bool] | None = None
        self.subscription: Any = None
        self.heard, self.bad_frames = time.monotonic(), 0
        self.timer = node.every(0.05, self._connect)

    def read(self, frame: Message) -> tuple[Message, Array] | None:
        """The header and pixels of a frame. A bad one is counted and skipped."""
        message = deserialize_message(frame[1], frame[0])
        try:
            return message.header, decode_image(message)
        except VprError as error:
            self.bad_frames += 1
            self.node.warn(f"skipping a frame on {self.topic}: {error}")
            return None

    def trouble(self) -> str:
        """The likely reason why no image arrives, if none does."""
        if time.monotonic() - self.heard < SILENCE:
            return ""
        if self._offer():
            return f"no image on {self.topic}: its publisher is silent, or the network drops them"
        if types := {i.topic_type for i in self.node.get_publishers_info_by_topic(self.topic)}:
            return f"no image on {self.topic}: its type is {', '.join(types)}"
        cameras = [
            name
            for name, types in self.node.get_topic_names_and_types()
            if TYPES.keys() & types and "/vpr/" not in name and self.node.count_publishers(name)
        ]
        similar = ", ".join(get_close_matches(self.topic, cameras, n=5, cutoff=0)) or "none"
        return f"no image on {self.topic}: it has no publisher; similar image topics: {similar}"

    def _offer(self) -> tuple[str, str, bool, bool] | None:
        for topic in (self.topic, f"{self.topic}/compressed"):
            publishers = self.node.get_publishers_info_by_topic(topic)
            if publishers := [info for info in publishers if info.topic_type in TYPES]:
                offers = [info.qos_profile for info in publishers]
                reliable = all(q.reliability == ReliabilityPolicy.RELIABLE for q in offers)
                latched = all(q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in offers)
                return topic, publishers[0].topic_type, reliable, latched
        return None

    def _connect(self) -> None:
        if (offer := self._offer()) is None or offer == self.offer:
            return
        if self.subscription:
            self.node.destroy_subscription(self.subscription)
        self.offer = topic, kind, reliable, latched = offer
        qos = QoSProfile(
            depth=self.depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )

        def receive(data: bytes) -> None:
            self.heard = time.monotonic()
            self.on_frame((TYPES[kind], data))

        self.subscription = self.node.create_subscription(
            TYPES[kind], topic, receive, qos, raw=True
        )
        self.timer.timer_period_ns = 500_000_000
