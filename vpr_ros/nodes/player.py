"""The player: publishes a folder, a bag or a video as a camera would, or in step with the graph."""

import time

from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND
from vpr_ros.msg import PlaceMatch
from vpr_ros.nodes.base import MATCHES, VprNode
from vpr_ros.nodes.camera_publisher import CameraPublisher
from vpr_ros.nodes.conversions import image_message, pose_message, time_message
from vpr_ros.nodes.parameters import PlayerParameters
from vpr_ros.nodes.runner import Done
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.messages import from_time
from vpr_ros.sources.opening import open_source

LINGER = 0.5  # seconds for the last messages to arrive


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
        self.camera_topics = CameraPublisher(self)
        if self.next:  # before the images, so that the keyframe node knows to wait for it
            self.camera_topics.publish(self.next[1].camera)
        self.images = self.create_publisher(Image, "image", 10)
        simulated = self.get_parameter("use_sim_time").value
        self.clock = self.create_publisher(Clock, "/clock", 10) if simulated else None
        self.create_subscription(PlaceMatch, "vpr/match", self.on_match, MATCHES)
        self.every(0.05 if params.lossless else 0.005, self.play)

    def on_match(self, match: PlaceMatch) -> None:
        if match.header == self.awaited and from_time(match.keyframe) > self.born:
            self.awaited = None
            self.play()

    def play(self) -> None:
        now = time.monotonic()
        if self.awaited or not self.images.get_subscription_count():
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
            frame_id = self.camera_topics.publish(frame.camera)
            self.publish(frame, Header(stamp=time_message(stamp), frame_id=frame_id))
            self.worked_since(now)
            self.next, self.last = next(self.frames, None), now

    def publish(self, frame: Frame, header: Header) -> None:
        if self.clock:
            self.clock.publish(Clock(clock=header.stamp))
        try:
            self.images.publish(image_message(frame.load(), header))
        except VprError as error:
            if self.params.lossless:
                raise
            self.warn(f"skipping {error}")
        if self.odometry and (frame.odometry or self.params.lossless):
            odometry = Odometry(header=Header(stamp=header.stamp, frame_id="odom"))
            if frame.odometry:
                odometry.pose.pose = pose_message(frame.odometry)
            else:  # no rotation at all says that there is none, so nobody waits for it
                odometry.pose.pose.orientation.w = 0.0
            self.odometry.publish(odometry)
        self.awaited = header if self.params.lossless else None
