"""The keyframe node: one frame at a time goes to all techniques, and only if it is worth it."""

import math
import time
from functools import partial

from nav_msgs.msg import Odometry
from std_msgs.msg import Header

from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.maps.map import Map
from vpr_ros.msg import Keyframe, PlaceMatch, Status
from vpr_ros.nodes import topics
from vpr_ros.nodes.base import LATEST, SENSOR, MapNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.camera_watch import CameraWatch
from vpr_ros.nodes.conversions import time_message
from vpr_ros.nodes.feed import Decoded, Feed
from vpr_ros.nodes.parameters import KeyframeParameters
from vpr_ros.nodes.tf_listener import TfListener
from vpr_ros.sources.cameras import given_camera
from vpr_ros.sources.keyframes import KeyframeRule, Odometer, jumped_back
from vpr_ros.sources.live_odometry import LiveOdometry
from vpr_ros.sources.messages import Message, from_time
from vpr_ros.sources.rig import MAX_SKEW
from vpr_ros.sources.transforms import HISTORY, Transforms

ODOMETRY_WAIT = 0.15  # seconds that a frame waits for the next sample; odometry has 10 Hz or more
CAMERA_WAIT = 0.1  # seconds that it waits for the robot's other cameras
CAMERA_SILENCE = 1.0  # seconds, after which a camera is not waited for
TICK, PARKED_TICK = 0.1, 0.2  # seconds. A parked robot looks at one frame for each tick
STANDING_METRES = 0.01  # between keyframes, by which the odometry of a parked robot may drift


class KeyframeNode(MapNode[KeyframeParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.topics = topics.image_topics(self.params)
        self.camera_options = self.params.per_camera(len(self.topics))
        for options in self.camera_options:
            given_camera(options)  # a mistake in it shows now, whatever the map
        self.feeds = [Feed(self, index) for index in range(len(self.topics))]
        self.tf: TfListener | None = None
        self.watched_map: Map | None = None
        self.status = Status()
        self.odometry, self.odometer = LiveOdometry(), Odometer()
        self.awaits_odometry = False
        self.id, self.sent, self.busy = 0, 0.0, False
        self.received = self.keyframes = 0
        self.waiting_since = math.inf  # for the other cameras' frames

        self.info = self.create_publisher(Keyframe, "vpr/keyframe", LATEST)
        # A music node that is respawned takes its map and its pause from this copy.
        self.status_copy = self.create_publisher(Status, "vpr/keyframe/status", LATEST)
        self.status_copy.publish(self.status)
        qos = 10 if self.params.lossless else SENSOR
        self.wheels = self.create_subscription(Odometry, "odom", self.on_odometry, qos)
        self.create_subscription(PlaceMatch, "vpr/match", self.on_match, LATEST)
        self.ticker = self.every(TICK, self.on_tick)
        self.watch_cameras()

    def watch_cameras(self) -> None:
        """One camera's calibration and mounting matter only if the map knows those of its own."""
        is_new_map, self.watched_map = self.map is not self.watched_map, self.map
        if self.tf or not is_new_map:
            return
        if len(self.feeds) > 1 or self.map.database.known_cameras():
            self.tf = TfListener(self, Transforms(keep=HISTORY))
            for feed, topic, options in zip(
                self.feeds, self.topics, self.camera_options, strict=True
            ):
                feed.watch = CameraWatch(self, self.tf, topic, options)

    def on_status(self, status: Status) -> None:
        super().on_status(status)
        self.status = status
        self.status_copy.publish(status)
        for feed, topic in zip(self.feeds, self.topics, strict=True):
            if status.ready and not feed.camera:  # a player that waits for this loses nothing
                feed.camera = Camera(self, topic, partial(self.on_frame, feed))
            if status.paused:
                feed.newest = feed.decoded = None
                self.awaits_odometry = False
        self.busy = False

    def on_parameters(self) -> None:
        for feed in self.feeds:
            feed.rule = KeyframeRule(self.params)  # the next frame tells music the new heartbeat

    def on_odometry(self, message: Odometry) -> None:
        self.odometry.add(message, time.monotonic())
        if self.awaits_odometry:
            self.advance()

    def on_frame(self, feed: Feed, frame: Message) -> None:
        if not self.status.paused:
            feed.newest, feed.received_at = frame, time.monotonic()
            self.received += feed is self.feeds[0]
            self.advance()

    def on_match(self, match: PlaceMatch) -> None:
        if from_time(match.keyframe) == self.id:
            self.worked_since(self.sent)
            self.busy = False
            self.advance()

    def on_tick(self) -> None:
        if time.monotonic() - self.sent > 2 * self.status.deadline + 1:
            self.busy = False  # the music node is gone
        self.rest_while_parked()
        self.advance()

    def is_parked(self) -> bool:
        return all(feed.parking.is_parked for feed in self.feeds)

    def rest_while_parked(self) -> None:
        """Let each camera's next frame in, and if the robot is parked, only that one."""
        self.ticker.timer_period_ns = round(SECOND * (PARKED_TICK if self.is_parked() else TICK))
        for camera in (feed.camera for feed in self.feeds if feed.camera):
            camera.is_resting, camera.valve.is_open = self.is_parked(), True

    def advance(self) -> None:
        self.watch_cameras()
        if self.busy:
            return
        # A frame that waits for odometry keeps its turn, or a fast camera would never give one.
        for feed in self.feeds:
            if not self.awaits_odometry and (frame := feed.decode()):
                self.follow_clock(feed, from_time(frame.header.stamp))
        if (frames := self.current_frames()) and not self.awaits_a_camera(frames):
            self.consider(frames)

    def follow_clock(self, feed: Feed, stamp: int) -> None:
        if jumped_back(feed.stamp, stamp):
            self.odometry.forget()
            if self.tf:
                self.tf.transforms.moving.clear()
        feed.stamp = stamp

    def current_frames(self) -> dict[Feed, Decoded]:
        """The last frame of a camera that has died since is dropped."""
        frames = {feed: feed.decoded for feed in self.feeds if feed.decoded}
        latest = max((frame.decoded_at for frame in frames.values()), default=0)
        for feed, frame in list(frames.items()):
            if latest - frame.decoded_at > MAX_SKEW / SECOND and not self.params.lossless:
                feed.decoded = None
                del frames[feed]
        return frames

    def awaits_a_camera(self, frames: dict[Feed, Decoded]) -> bool:
        now, missing = time.monotonic(), [feed for feed in self.feeds if feed not in frames]
        if any(feed.watch and feed.watch.is_starting(f.header) for feed, f in frames.items()):
            return True
        if self.params.lossless:
            return bool(missing)
        is_alive = any(now - feed.received_at < CAMERA_SILENCE for feed in missing)
        self.waiting_since = min(self.waiting_since, now)
        return is_alive and now - self.waiting_since < CAMERA_WAIT

    def consider(self, frames: dict[Feed, Decoded]) -> None:
        first = next(iter(frames.values()))
        now, stamp = time.monotonic(), from_time(first.header.stamp)
        self.awaits_odometry = self.is_odometry_worth_waiting_for(stamp, now - first.decoded_at)
        if self.awaits_odometry:
            return
        if self.params.lossless:
            arrived = self.odometry.has_arrived(stamp, since=self.sent)
            self.send(first.header, self.odometry.latest if arrived else None)
            return
        pose, moment = self.odometry.at(stamp, now), time.monotonic_ns()
        admitted = [feed.rule.admit(frame.prepared, moment, pose) for feed, frame in frames.items()]
        if self.params.every_frame or any(admitted):
            self.send(first.header, pose)

    def is_odometry_worth_waiting_for(self, stamp: int, waited: float) -> bool:
        if not self.params.lossless:
            return waited < ODOMETRY_WAIT and self.odometry.is_coming(stamp, time.monotonic())
        # The outcome of a replay must not depend on which message wins the race.
        expected = self.count_publishers(self.wheels.topic_name) > 0
        arrived = self.odometry.has_arrived(stamp, since=self.sent)
        return expected and not arrived and waited < self.status.deadline

    def send(self, source: Header, pose: Pose | None) -> None:
        self.id = max(self.id + 1, time.time_ns())
        self.sent, self.busy = time.monotonic(), True
        self.keyframes, self.waiting_since = self.keyframes + 1, math.inf
        motion = self.odometer.step(from_time(source.stamp), pose)
        has_moved = (motion.travel or 0) > STANDING_METRES
        views = [feed.send(self.id, has_moved) for feed in self.feeds]
        info = Keyframe(id=time_message(self.id), camera=source, restarted=motion.restarted)
        info.views, info.blank = views, all(view.blank for view in views)
        info.travel = math.nan if motion.travel is None else min(motion.travel, 1e9)
        info.heartbeat = self.params.heartbeat
        self.info.publish(info)
        self.rest_while_parked()

    def health(self) -> tuple[str, dict[str, object]]:
        counts = {"keyframes": self.keyframes, "dropped": max(self.received - self.keyframes, 0)}
        if not self.feeds[0].camera:
            return "waiting for the music node", {**counts, "bad_frames": 0}
        faults, values = zip(*(feed.health() for feed in self.feeds), strict=True)
        return "; ".join(filter(None, faults)), counts | values[0]
