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
from vpr_ros.nodes.conversions import image_message, nanoseconds, time_message
from vpr_ros.nodes.parameters import KeyframeParameters
from vpr_ros.sources.keyframes import KeyframeRule, Odometer
from vpr_ros.sources.messages import Message, pose_values
from vpr_ros.sources.tracks import is_pose

ODOMETRY_LIFE = 1.0  # seconds


class KeyframeNode(MapNode[KeyframeParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.rule, self.odometer = KeyframeRule(self.params), Odometer()
        self.status, self.camera = Status(), None
        self.odometry: tuple[float, list[float]] = -math.inf, []
        self.newest: tuple[Message, Pose | None] | None = None  # waits for the answer
        self.unchanged: tuple[Header, Array, Pose | None] | None = None  # waits for the heartbeat
        self.id, self.sent, self.busy = 0, 0.0, False
        self.dropped = self.skipped = 0

        self.info = self.create_publisher(Keyframe, "vpr/keyframe", LATEST)
        self.raw = self.create_publisher(Image, "vpr/keyframe/image", LATEST)
        self.jpeg = self.create_publisher(CompressedImage, "vpr/keyframe/image/compressed", LATEST)
        self.create_subscription(Odometry, "odom", self.on_odometry, qos_profile_sensor_data)
        self.create_subscription(PlaceMatch, "vpr/match", self.on_match, 10)
        self.follow_status()
        self.every(0.1, self.on_tick)

    def on_status(self, status: Status) -> None:
        super().on_status(status)
        self.status = status
        if status.ready and not self.camera:  # a player that waits for a subscriber loses nothing
            self.camera = Camera(self, "image", self.on_frame)
        if status.paused:
            self.newest = self.unchanged = None
        self.busy = False

    def on_odometry(self, message: Odometry) -> None:
        if is_pose(values := pose_values(message)):
            self.odometry = time.monotonic(), values

    def on_frame(self, frame: Message) -> None:
        if not self.status.paused:
            self.dropped += self.newest is not None
            received, values = self.odometry
            fresh = time.monotonic() - received < ODOMETRY_LIFE
            self.newest, self.unchanged = (frame, Pose.of(values) if fresh else None), None
            self.advance()

    def on_match(self, match: PlaceMatch) -> None:
        if nanoseconds(match.keyframe) == self.id:
            self.worked_since(self.sent)
            self.busy = False
            self.advance()

    def on_tick(self) -> None:
        if time.monotonic() - self.sent > 2 * self.status.deadline + 1:
            self.busy = False  # the music node is gone
        self.advance()
        if self.unchanged and not self.busy:
            self.offer(*self.unchanged)

    def advance(self) -> None:
        if self.newest and self.camera and not self.busy:
            (frame, pose), self.newest = self.newest, None
            if decoded := self.camera.read(frame):
                self.skipped += not self.offer(decoded[0], images.shrink(decoded[1], self.map.size), pose)

    def offer(self, camera: Header, image: Array, pose: Pose | None) -> bool:
        if not (self.params.every_frame or self.rule.admit(image, time.monotonic_ns(), pose)):
            self.unchanged = camera, image, pose
            return False
        self.id = max(self.id + 1, time.time_ns())
        self.sent, self.busy, self.unchanged = time.monotonic(), True, None
        header = Header(stamp=time_message(self.id), frame_id=camera.frame_id)
        if not (blank := images.is_blank(image)):
            self.raw.publish(image_message(image, header))
            if self.jpeg.get_subscription_count():
                data = array.array("B", images.encode_jpeg(image, 95))
                self.jpeg.publish(CompressedImage(header=header, format="jpeg", data=data))
        motion = self.odometer.step(nanoseconds(camera.stamp), pose)
        info = Keyframe(id=header.stamp, camera=camera, restarted=motion.restarted, blank=blank)
        info.travel = math.nan if motion.travel is None else min(motion.travel, 1e9)
        self.info.publish(info)
        return True

    def health(self) -> tuple[str, dict[str, object]]:
        if fault := self.camera.trouble() if self.camera else "":
            self.warn(fault)
        counts = {"dropped": self.dropped, "unchanged": self.skipped}
        bad = self.camera.bad_frames if self.camera else 0
        return fault if self.camera else "waiting for the music node", {**counts, "bad_frames": bad}
