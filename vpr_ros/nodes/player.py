"""The player: publishes a folder, a bag or a video as a camera would, or in step with the graph."""

import time

import numpy as np
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND
from vpr_ros.msg import PlaceMatch
from vpr_ros.nodes import topics
from vpr_ros.nodes.base import MATCHES, VprNode
from vpr_ros.nodes.camera_publisher import CameraPublisher
from vpr_ros.nodes.conversions import image_message, pose_message, time_message
from vpr_ros.nodes.parameters import PlayerParameters
from vpr_ros.nodes.runner import Done
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.messages import from_time
from vpr_ros.sources.opening import open_source

LINGER = 0.5  # seconds for the last messages to arrive
BLACK = np.zeros((8, 8, 3), np.uint8)


class PlayerNode(VprNode[PlayerParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        params = self.params
        if not params.source:
            raise VprError("nothing to play; set the parameter source")
        options = params.model_copy(
            update={"every_frame": params.every_frame or not params.lossless}
        )
        source = open_source(params.source, options, params)
        self.frames = enumerate(source.frames)
        self.next = next(self.frames, None)
        self.awaited: Header | None = None
        self.origin: float | None = None  # the time at which stamp zero would be played
        self.last, self.born = 0.0, time.time_ns()

        self.odometry = self.create_publisher(Odometry, "odom", 10) if source.has_odometry else None
        image_topics = topics.image_topics(params)
        self.camera_topics = [CameraPublisher(self, index) for index in range(len(image_topics))]
        first = (self.next[1], *self.next[1].others) if self.next else ()
        if first and len(first) != len(image_topics):
            raise VprError(f"the source has {len(first)} cameras; set other_images to match")
        for publisher, frame in zip(self.camera_topics, first, strict=False):
            if frame:  # before the images, so that the keyframe node knows to wait for it
                publisher.publish(frame.camera)
        self.images = [self.create_publisher(Image, topic, 10) for topic in image_topics]
        simulated = self.get_parameter("use_sim_time").value
        self.clock = self.create_publisher(Clock, "/clock", 10) if simulated else None
        self.create_subscription(PlaceMatch, "vpr/match", self.on_match, MATCHES)
        self.every(0.05 if params.lossless else 0.005, self.play)

    def on_match(self, match: PlaceMatch) -> None:
        if match.header == self.awaited and from_time(match.keyframe) > self.born:
            self.awaited = None
            self.play()

    def has_all_readers(self) -> bool:
        first, *others = (publisher.get_subscription_count() for publisher in self.images)
        return first >= self.params.readers and all(others)

    def play(self) -> None:
        now = time.monotonic()
        if self.awaited or not self.has_all_readers():
            return
        if not self.next:
            if now - self.last > LINGER:
                raise Done
            return
        index, frame = self.next
        stamp = (
            round((index + 1) * SECOND / self.params.rate) if frame.stamp is None else frame.stamp
        )
        if self.origin is None or abs(self.origin + stamp / SECOND - now) > 10:
            self.origin = now - stamp / SECOND
        if self.params.lossless or now >= self.origin + stamp / SECOND:
            self.publish(frame, stamp)
            self.worked_since(now)
            self.next, self.last = next(self.frames, None), now

    def publish_image(self, camera: int, frame: Frame | None, stamp: int) -> Header:
        """In step with the graph, a camera that has no frame shows a black one."""
        frame_id = self.camera_topics[camera].publish(frame.camera) if frame else ""
        header = Header(stamp=time_message(stamp), frame_id=frame_id)
        try:
            if frame or self.params.lossless:
                self.images[camera].publish(image_message(frame.load() if frame else BLACK, header))
        except VprError as error:
            if self.params.lossless:
                raise
            self.warn(f"skipping {error}")
        return header

    def publish(self, frame: Frame, stamp: int) -> None:
        if self.clock:
            self.clock.publish(Clock(clock=time_message(stamp)))
        header = self.publish_image(0, frame, stamp)
        for camera, other in enumerate(frame.others, start=1):
            self.publish_image(camera, other, (other.stamp if other else None) or stamp)
        if self.odometry and (frame.odometry or self.params.lossless):
            odometry = Odometry(header=Header(stamp=header.stamp, frame_id="odom"))
            if frame.odometry:
                odometry.pose.pose = pose_message(frame.odometry)
            else:  # no rotation at all says that there is none, so nobody waits for it
                odometry.pose.pose.orientation.w = 0.0
            self.odometry.publish(odometry)
        self.awaited = header if self.params.lossless else None
