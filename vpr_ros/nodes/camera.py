"""Subscribe to images in whatever type and QoS their publishers offer."""

import time
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NamedTuple

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CompressedImage, Image

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND
from vpr_ros.nodes.base import VprNode, qos_following
from vpr_ros.nodes.frame_losses import FrameLosses
from vpr_ros.nodes.transport import remedy
from vpr_ros.sources.messages import COMPRESSED, RAW, Message, decode_image

TYPES = {RAW: Image, COMPRESSED: CompressedImage}
SILENCE = 5.0  # seconds without an image, after which the log says why
MAX_LOST_SHARE = 0.1  # fewer lost frames only delay a keyframe by one frame now and then


class Offer(NamedTuple):
    topic: str
    kind: type
    qos: QoSProfile


class Valve(MutuallyExclusiveCallbackGroup):
    """While it is closed, its subscription wakes nobody. DDS keeps the newest message meanwhile."""

    is_open = True

    def can_execute(self, entity: Any) -> bool:
        return self.is_open and bool(super().can_execute(entity))


class Camera:
    """Frames arrive serialised, so that one that is dropped costs next to nothing."""

    def __init__(
        self, node: VprNode[Any], topic: str, on_frame: Callable[[Message], None], depth: int = 1
    ) -> None:
        self.node, self.on_frame, self.depth = node, on_frame, depth
        self.topic = node.resolve_topic_name(topic)
        self.offer: Offer | None = None
        self.losses = FrameLosses()
        self.lost_share = 0.0
        self.valve = Valve()
        self.is_resting = False  # then it takes only one frame each time that the valve is opened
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

    def health(self) -> tuple[str, dict[str, object]]:
        """What is wrong with the camera, which is also logged, and values for /diagnostics."""
        if not self.is_resting:  # else most frames that arrive are not counted
            self.lost_share = self.losses.share(time.monotonic())
        lost = self.lost_share
        if lost > MAX_LOST_SHARE:
            fault = f"{lost:.0%} of the frames on {self.topic} are lost on their way; {remedy()}"
        else:
            fault = self._why_silent()
        if fault:
            self.node.warn(fault)
        return fault, {"lost_percent": round(100 * lost), "bad_frames": self.bad_frames}

    def _why_silent(self) -> str:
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

    def _offer(self) -> Offer | None:
        for topic in (self.topic, f"{self.topic}/compressed"):
            publishers = self.node.get_publishers_info_by_topic(topic)
            if publishers := [info for info in publishers if info.topic_type in TYPES]:
                kind = TYPES[publishers[0].topic_type]
                return Offer(topic, kind, qos_following(publishers, self.depth))
        return None

    def _connect(self) -> None:
        if (offer := self._offer()) is None or offer == self.offer:
            return
        if self.subscription:
            self.node.destroy_subscription(self.subscription)
        self.offer = offer

        def receive(data: bytes) -> None:
            self.heard = time.monotonic()
            self.losses.count(self.heard, received=1)
            self.valve.is_open = not self.is_resting
            self.on_frame((offer.kind, data))

        def on_lost(event: Any) -> None:
            if not self.is_resting:
                self.losses.count(time.monotonic(), lost=event.total_count_change)

        self.subscription = self.node.create_subscription(
            offer.kind,
            offer.topic,
            receive,
            offer.qos,
            callback_group=self.valve,
            event_callbacks=SubscriptionEventCallbacks(
                message_lost=on_lost, use_default_callbacks=False
            ),
            raw=True,
        )
        self.timer.timer_period_ns = SECOND // 2
