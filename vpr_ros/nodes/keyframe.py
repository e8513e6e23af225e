"""The keyframe node: one frame at a time goes to all techniques, and only if it is worth it."""

import array
import math
import time

from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from vpr_ros import images
from vpr_ros.arrays import Array
from vpr_ros.geometry import Pose
from vpr_ros.msg import Keyframe, PlaceMatch, Status
from vpr_ros.nodes.base import LATEST, MapNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.conversions import image_message, time_message
from vpr_ros.nodes.parameters import KeyframeParameters
from vpr_ros.sources.keyframes import KeyframeRule, Odometer
from vpr_ros.sources.messages import Message, from_time, pose_values, stamp_of
from vpr_ros.sources.tracks import is_pose

ODOMETRY_LIFE = 1.0  # seconds


class KeyframeNode(MapNode[KeyframeParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.rule, self.odometer = KeyframeRule(self.params), Odometer()
        self.status = Status()
        self.camera: Camera | None = None
        self.odometry: tuple[float, int, list[float]] = -math.inf, 0, []  # received, stamp, pose
        self.newest: Message | None = None  # waits for the answer to the last keyframe
        self.decoded: tuple[Header, Array] | None = None  # waits for a reason to go
        self.decoded_at = 0.0
        self.id, self.sent, self.busy = 0, 0.0, False
        self.received = self.keyframes = 0

        self.info = self.create_publisher(Keyframe, "vpr/keyframe", LATEST)
        self.raw = self.create_publisher(Image, "vpr/keyframe/image", LATEST)
        self.jpeg = self.create_publisher(CompressedImage, "vpr/keyframe/image/compressed", LATEST)
        qos = 10 if self.params.lossless else qos_profile_sensor_data
        self.wheels = self.create_subscription(Odometry, "odom", self.on_odometry, qos)
        self.create_subscription(PlaceMatch, "vpr/match", self.on_match, LATEST)
        self.follow_status()
        self.every(0.1, self.on_tick)

    def on_status(self, status: Status) -> None:
        super().on_status(status)
        self.status = status
        if status.ready and not self.camera:  # a player that waits for a subscriber loses nothing
            self.camera = Camera(self, "image", self.on_frame)
        if status.paused:
            self.newest = self.decoded = None
        self.busy = False

    def on_odometry(self, message: Odometry) -> None:
        self.odometry = time.monotonic(), stamp_of(message), pose_values(message)
        if self.params.lossless:
            self.advance()

    def on_frame(self, frame: Message) -> None:
        if not self.status.paused:
            self.newest, self.received = frame, self.received + 1
            self.advance()

    def on_match(self, match: PlaceMatch) -> None:
        if from_time(match.keyframe) == self.id:
            self.worked_since(self.sent)
            self.busy = False
            self.advance()

    def on_tick(self) -> None:
        if time.monotonic() - self.sent > 2 * self.status.deadline + 1:
            self.busy = False  # the music node is gone
        self.advance()

    def advance(self) -> None:
        if self.busy or not self.camera:
            return
        if self.newest and (decoded := self.camera.read(self.newest)):
            self.decoded = decoded[0], images.shrink(decoded[1], self.map.size)
            self.decoded_at = time.monotonic()
        self.newest = None
        if self.decoded:
            self.consider(*self.decoded)

    def consider(self, camera: Header, image: Array) -> None:
        now, (received, stamp, values) = time.monotonic(), self.odometry
        if self.params.lossless:  # the outcome must not depend on which message wins the race
            known = stamp == from_time(camera.stamp) and received > self.sent
            awaited = not known and now - self.decoded_at < self.status.deadline
            if awaited and self.count_publishers(self.wheels.topic_name):
                return
        else:
            known = now - received < ODOMETRY_LIFE
        pose = Pose.of(values) if known and is_pose(values) else None
        everything = self.params.every_frame or self.params.lossless
        if everything or self.rule.admit(image, time.monotonic_ns(), pose):
            self.send(camera, image, pose)

    def send(self, camera: Header, image: Array, pose: Pose | None) -> None:
        self.id = max(self.id + 1, time.time_ns())
        self.sent, self.busy, self.decoded = time.monotonic(), True, None
        self.keyframes += 1
        header = Header(stamp=time_message(self.id), frame_id=camera.frame_id)
        if not (blank := images.is_blank(image)):
            self.raw.publish(image_message(image, header))
            if self.jpeg.get_subscription_count():
                data = array.array("B", images.encode_jpeg(image, 95))
                self.jpeg.publish(CompressedImage(header=header, format="jpeg", data=data))
        motion = self.odometer.step(from_time(camera.stamp), pose)
        info = Keyframe(id=header.stamp, camera=camera, restarted=motion.restarted, blank=blank)
        info.travel = math.nan if motion.travel is None else min(motion.travel, 1e9)
        self.info.publish(info)

    def health(self) -> tuple[str, dict[str, object]]:
        if fault := self.camera.trouble() if self.camera else "":
            self.warn(fault)
        counts = {"keyframes": self.keyframes, "dropped": self.received - self.keyframes}
        bad = self.camera.bad_frames if self.camera else 0
        return fault if self.camera else "waiting for the music node", {**counts, "bad_frames": bad}
