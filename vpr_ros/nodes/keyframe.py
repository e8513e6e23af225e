"""The keyframe node: one frame at a time goes to all techniques, and only if it is worth it."""

import array
import math
import time
from typing import NamedTuple

from nav_msgs.msg import Odometry
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import Pose
from vpr_ros.maps.map import Map
from vpr_ros.msg import Keyframe, PlaceMatch, Status
from vpr_ros.nodes.base import LATEST, SENSOR, MapNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.camera_messages import add_sight
from vpr_ros.nodes.camera_watch import CameraWatch
from vpr_ros.nodes.conversions import image_message, time_message
from vpr_ros.nodes.parameters import KeyframeParameters
from vpr_ros.nodes.tf_listener import TfListener
from vpr_ros.sources.cameras import given_camera
from vpr_ros.sources.keyframes import KeyframeRule, Odometer, jumped_back
from vpr_ros.sources.live_odometry import LiveOdometry
from vpr_ros.sources.messages import Message, from_time
from vpr_ros.sources.transforms import HISTORY, Transforms

ODOMETRY_WAIT = 0.15  # seconds that a frame waits for the next sample; odometry has 10 Hz or more


class Decoded(NamedTuple):
    header: Header
    original: Array
    prepared: Array  # for the techniques


class KeyframeNode(MapNode[KeyframeParameters]):
    watch: CameraWatch | None = None  # only for a map that knows its camera

    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        given_camera(self.params)  # a mistake in it shows now, whatever the map
        self.rule, self.odometer = KeyframeRule(self.params), Odometer()
        self.status = Status()
        self.camera: Camera | None = None
        self.odometry = LiveOdometry()
        self.newest: Message | None = None  # waits for the answer to the last keyframe
        self.decoded: Decoded | None = None  # waits for a reason to go
        self.decoded_at, self.camera_stamp = 0.0, 0
        self.awaits_odometry = False
        self.id, self.sent, self.busy = 0, 0.0, False
        self.received = self.keyframes = 0

        self.info = self.create_publisher(Keyframe, "vpr/keyframe", LATEST)
        self.raw = self.create_publisher(Image, "vpr/keyframe/image", LATEST)
        self.jpeg = self.create_publisher(CompressedImage, "vpr/keyframe/image/compressed", LATEST)
        # A music node that is respawned takes its map and its pause from this copy.
        self.status_copy = self.create_publisher(Status, "vpr/keyframe/status", LATEST)
        self.status_copy.publish(self.status)
        qos = 10 if self.params.lossless else SENSOR
        self.wheels = self.create_subscription(Odometry, "odom", self.on_odometry, qos)
        self.create_subscription(PlaceMatch, "vpr/match", self.on_match, LATEST)
        self.every(0.1, self.on_tick)

    def load(self, map: Map) -> None:
        if not self.watch and map.database.known_cameras():
            self.watch = CameraWatch(self, TfListener(self, Transforms(keep=HISTORY)))

    def on_status(self, status: Status) -> None:
        super().on_status(status)
        self.status = status
        self.status_copy.publish(status)
        if status.ready and not self.camera:  # a player that waits for a subscriber loses nothing
            self.camera = Camera(self, "image", self.on_frame)
        if status.paused:
            self.newest = self.decoded = None
            self.awaits_odometry = False
        self.busy = False

    def on_parameters(self) -> None:
        self.rule = KeyframeRule(self.params)  # the next frame tells music the new heartbeat

    def on_odometry(self, message: Odometry) -> None:
        self.odometry.add(message, time.monotonic())
        if self.awaits_odometry:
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
        # A frame that waits for odometry keeps its turn, or a fast camera would never give one.
        if self.newest and not self.awaits_odometry:
            if decoded := self.camera.read(self.newest):
                self.hold(*decoded)
            self.newest = None
        if self.decoded:
            self.consider(self.decoded)

    def hold(self, header: Header, image: Array) -> None:
        stamp = from_time(header.stamp)
        if jumped_back(self.camera_stamp, stamp):
            self.odometry.forget()
            if self.watch:
                self.watch.tf.transforms.moving.clear()
        self.camera_stamp = stamp
        self.decoded = Decoded(header, image, self.map.prepare(image))
        self.decoded_at = time.monotonic()

    def consider(self, frame: Decoded) -> None:
        now, stamp = time.monotonic(), from_time(frame.header.stamp)
        if self.watch and self.watch.is_starting(frame.header):
            return
        self.awaits_odometry = self.is_odometry_worth_waiting_for(stamp, now)
        if self.awaits_odometry:
            return
        if self.params.lossless:
            arrived = self.odometry.has_arrived(stamp, since=self.sent)
            self.send(frame, self.odometry.latest if arrived else None)
            return
        pose = self.odometry.at(stamp, now)
        if self.params.every_frame or self.rule.admit(frame.prepared, time.monotonic_ns(), pose):
            self.send(frame, pose)

    def is_odometry_worth_waiting_for(self, stamp: int, now: float) -> bool:
        waited = now - self.decoded_at
        if not self.params.lossless:
            return waited < ODOMETRY_WAIT and self.odometry.is_coming(stamp, now)
        # The outcome of a replay must not depend on which message wins the race.
        expected = self.count_publishers(self.wheels.topic_name) > 0
        arrived = self.odometry.has_arrived(stamp, since=self.sent)
        return expected and not arrived and waited < self.status.deadline

    def send(self, frame: Decoded, pose: Pose | None) -> None:
        source, original, image = frame
        self.id = max(self.id + 1, time.time_ns())
        self.sent, self.busy, self.decoded = time.monotonic(), True, None
        self.keyframes += 1
        header = Header(stamp=time_message(self.id), frame_id=source.frame_id)
        if not (blank := images.is_blank(image)):
            self.raw.publish(image_message(image, header))
            if self.jpeg.get_subscription_count():
                data = array.array("B", images.encode_jpeg(image, 95))
                self.jpeg.publish(CompressedImage(header=header, format="jpeg", data=data))
        motion = self.odometer.step(from_time(source.stamp), pose)
        info = Keyframe(id=header.stamp, camera=source, restarted=motion.restarted, blank=blank)
        info.travel = math.nan if motion.travel is None else min(motion.travel, 1e9)
        info.heartbeat = self.params.heartbeat
        if self.watch and not blank:
            grey = images.grey_keyframe(original) if self.map.points else None
            known = self.watch.at(source, images.size(original))
            add_sight(info, known, grey, self.params.lossless)
        self.info.publish(info)

    def health(self) -> tuple[str, dict[str, object]]:
        counts = {"keyframes": self.keyframes, "dropped": self.received - self.keyframes}
        if not self.camera:
            return "waiting for the music node", {**counts, "bad_frames": 0}
        fault, values = self.camera.health()
        warning = self.watch.cameras.warning if self.watch else ""
        return fault or warning, counts | values
