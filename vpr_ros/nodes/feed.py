"""One of the keyframe node's cameras: its newest frame, and the topics on which that goes out."""

import array
import math
import time
from typing import NamedTuple

from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.msg import CameraView
from vpr_ros.nodes import topics
from vpr_ros.nodes.base import LATEST, MapNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.camera_messages import add_sight
from vpr_ros.nodes.camera_watch import CameraWatch
from vpr_ros.nodes.conversions import image_message, time_message
from vpr_ros.nodes.parameters import KeyframeParameters
from vpr_ros.sources.keyframes import KeyframeRule
from vpr_ros.sources.messages import Message
from vpr_ros.sources.parking import Parking
from vpr_ros.sources.rig import NO_MOUNTING

JPEG_QUALITY = 95


class Decoded(NamedTuple):
    header: Header
    original: Array
    prepared: Array  # for the techniques
    decoded_at: float  # on the monotonic clock


class Feed:
    def __init__(self, node: MapNode[KeyframeParameters], index: int) -> None:
        self.node, self.rule = node, KeyframeRule(node.params)
        self.parking, self.parked_on = Parking(), node.map
        self.needs_mounting, self.lacks_mounting = index > 0, False
        self.camera: Camera | None = None
        self.watch: CameraWatch | None = None
        self.newest: Message | None = None  # waits for the answer to the last keyframe
        self.decoded: Decoded | None = None  # waits for a reason to go
        self.received_at, self.stamp = -math.inf, 0  # of the last frame
        self.raw = node.create_publisher(Image, topics.keyframe_image(index), LATEST)
        jpeg_topic = topics.keyframe_image(index, compressed=True)
        self.jpeg = node.create_publisher(CompressedImage, jpeg_topic, LATEST)

    def decode(self) -> Decoded | None:
        """The newest frame, if there is one."""
        newest, self.newest = self.newest, None
        if not (newest and self.camera and (read := self.camera.read(newest))):
            return None
        header, image = read
        self.decoded = Decoded(header, image, self.node.map.prepare(image), time.monotonic())
        return self.decoded

    def send(self, keyframe: int, has_moved: bool) -> CameraView:
        """Publish the decoded frame's pixels, and return what else is known of it."""
        frame, self.decoded = self.decoded, None
        if not frame:
            return CameraView(blank=True)
        view = CameraView(header=frame.header, blank=images.is_blank(frame.prepared))
        if view.blank:
            return view
        header = Header(stamp=time_message(keyframe), frame_id=frame.header.frame_id)
        params = self.node.params
        if self.parked_on is not self.node.map:  # the image that it holds was prepared for that
            self.parking, self.parked_on = Parking(), self.node.map
        is_new = has_moved or params.lossless or params.every_frame
        image = self.parking.to_describe(frame.prepared, is_new)
        self.raw.publish(image_message(image, header))
        if self.jpeg.get_subscription_count():
            data = array.array("B", images.encode_jpeg(image, JPEG_QUALITY))
            self.jpeg.publish(CompressedImage(header=header, format="jpeg", data=data))
        if self.watch:
            grey = images.grey_keyframe(frame.original) if self.node.map.points else None
            known = self.watch.at(frame.header, images.size(frame.original))
            self.lacks_mounting = self.needs_mounting and not known.mounting
            add_sight(view, known, grey, params.lossless)
        return view

    def health(self) -> tuple[str, dict[str, object]]:
        assert self.camera
        fault, values = self.camera.health()
        if self.lacks_mounting:
            self.node.warn(fault := f"{self.camera.topic} is not used: {NO_MOUNTING}")
        return fault or (self.watch.cameras.warning if self.watch else ""), values
