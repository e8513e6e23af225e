"""The recorder: takes keyframes with their poses, and finds loops. Descriptors come afterwards."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

from vpr_ros.common import images
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND
from vpr_ros.common.images import Size
from vpr_ros.mapping.background import LOG
from vpr_ros.mapping.keepers import KeepAll, Keeper, KeepNew
from vpr_ros.mapping.live import LiveRecorder
from vpr_ros.maps.database import FILE
from vpr_ros.nodes import topics
from vpr_ros.nodes.base import SENSOR, VprNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.camera_watch import CameraWatch
from vpr_ros.nodes.conversions import time_message
from vpr_ros.nodes.loop_outputs import LoopOutputs
from vpr_ros.nodes.other_camera import Moment, OtherCamera
from vpr_ros.nodes.parameters import RecorderParameters
from vpr_ros.nodes.tf_listener import TfListener
from vpr_ros.settings import names, read_sections
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.messages import POSES, Message, from_time
from vpr_ros.sources.rig import MAX_SKEW
from vpr_ros.sources.tracks import Tracks
from vpr_ros.sources.transforms import HISTORY
from vpr_ros.srv import Label
from vpr_ros.techniques.registry import recipe

POSE_TYPES = dict(zip(POSES, (PoseWithCovarianceStamped, PoseStamped, Odometry), strict=True))

# A frame waits up to tf2's history for a slow SLAM's next transform. The transform before it may
# be that old again, and the camera's own delay comes on top.
POSE_HISTORY = 3 * HISTORY


class RecorderNode(VprNode[RecorderParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.tracks = Tracks(self.params, keep=POSE_HISTORY)
        self.tf = TfListener(self, self.tracks.transforms)
        image_topics = topics.image_topics(self.params)
        # These come first, as a bad calibration file must not leave a map.
        self.watch, *watches = (
            CameraWatch(self, self.tf, topic, options)
            for topic, options in zip(
                image_topics, self.params.per_camera(len(image_topics)), strict=True
            )
        )
        self.last_header: Header | None = None
        self.keeper = self.open_map()
        others = {} if self.params.only_new else dict(zip(image_topics[1:], watches, strict=True))
        self.others = [OtherCamera(self, topic, watch) for topic, watch in others.items()]
        delay = MAX_SKEW / SECOND if others else 0
        self.recorder = LiveRecorder(self.keeper, self.tracks, self.params, delay)

        self.create_subscription(Odometry, "odom", self.tracks.add_odometry, SENSOR)
        self.create_subscription(NavSatFix, "fix", self.tracks.fixes.add, SENSOR)
        if self.params.pose_topic:
            self.pose_search = self.every(0.05, self.find_pose_topic)
        if isinstance(self.keeper, KeepAll):  # else music has the service
            self.create_service(Label, "vpr/label", self.on_label)
            outputs = LoopOutputs(self)
            self.keeper.on_place = outputs.on_place
            self.every(0.05, partial(self.publish_loops, self.keeper, outputs))
        self.camera = Camera(self, "image", self.on_frame, depth=5)
        self.every(0.02, self.store_ready)

    def open_map(self) -> Keeper:
        params = self.params
        if not params.map:
            raise VprError("no map was given; set the parameter map")
        folder, config = Path(params.map).expanduser().resolve(), params.technique_config
        if params.only_new:
            self.get_logger().info(f"adding new stretches to {folder}")
            return KeepNew(folder, config, params)
        wanted = recipe(params.preset, names(params.techniques), read_sections(config))
        self.get_logger().info(
            f"{'extending' if (folder / FILE).exists() else 'recording'} {folder}"
        )
        return KeepAll(folder, config, wanted, params if params.loops else None)

    def publish_loops(self, keeper: KeepAll, outputs: LoopOutputs) -> None:
        for loop in keeper.new_loops():
            outputs.publish(loop)

    def find_pose_topic(self) -> None:
        topic = self.resolve_topic_name(self.params.pose_topic)
        for publisher in self.get_publishers_info_by_topic(topic)[:1]:
            if publisher.topic_type not in POSE_TYPES:
                raise VprError(
                    f"{topic} is a {publisher.topic_type}, not one of {', '.join(POSES)}"
                )
            self.create_subscription(
                POSE_TYPES[publisher.topic_type], topic, self.tracks.add_pose, SENSOR
            )
            self.pose_search.cancel()

    def on_parameters(self) -> None:
        self.recorder.rule.settings = self.params

    def on_frame(self, message: Message) -> None:
        if decoded := self.camera.read(message):
            stamp = from_time(decoded[0].stamp) or self.get_clock().now().nanoseconds
            image = images.fit_within(decoded[1], images.KEYFRAME_SIDE)
            self.last_header = Header(stamp=time_message(stamp), frame_id=decoded[0].frame_id)
            now = time.monotonic()
            moments = [other.moment(now) for other in self.others]
            complete = partial(self.complete, self.last_header, images.size(decoded[1]), moments)
            self.recorder.add(Frame(str(stamp), image.view, stamp), now, complete)
            self.store_ready()

    def complete(self, header: Header, size: Size, moments: list[Moment], frame: Frame) -> Frame:
        others = (other.frame(moment) for other, moment in zip(self.others, moments, strict=True))
        return replace(frame, camera=self.watch.at(header, size), others=tuple(others))

    def store_ready(self) -> None:
        now, warning = time.monotonic(), self.recorder.pose_warning
        if self.recorder.is_starting(now) and self.expects_better_poses():
            return
        if self.last_header and self.watch.is_starting(self.last_header):
            return
        for received in self.recorder.store_ready(now):
            self.worked_since(received)
        if self.recorder.pose_warning not in ("", warning):
            self.warn(self.recorder.pose_warning)

    def expects_better_poses(self) -> bool:
        """Whether a publisher that has not been heard yet may change the frame of the poses."""
        if self.params.pose_topic:
            return not self.tracks.frame_id
        if self.tf.has_publishers() and self.tracks.frame_id != self.tracks.map_frame:
            return True
        odometry = self.count_publishers(self.resolve_topic_name("odom"))
        return bool(odometry) and not self.tracks.frame_id

    def on_label(self, request: Label.Request, response: Label.Response) -> Label.Response:
        try:
            response.message = self.recorder.label(request.label, request.radius, time.monotonic())
            response.success = True
        except VprError as error:
            response.message = str(error)
        return response

    def health(self) -> tuple[str, dict[str, object]]:
        fault, values = self.camera.health()
        values |= {"keyframes": self.recorder.count, "poses": self.recorder.frame_id or "none"}
        faults = [fault, self.recorder.pose_warning, self.watch.cameras.warning]
        faults += [other.camera.health()[0] for other in self.others]
        if worker := self.keeper.worker:
            values |= {"added": self.keeper.added, "left_out_of_loops": worker.left_out}
            if worker.fault:
                job = "new stretches are added" if self.params.only_new else "loops are found"
                faults.append(f"no more {job}: {worker.fault}")
                self.warn(faults[-1])
        return "; ".join(filter(None, faults)), values

    def close(self) -> None:
        self.recorder.store_all()
        self.keeper.close()
        if not self.keeper.added:
            return
        if self.recorder.pose_warning:
            print(f"warning: {self.recorder.pose_warning}")
        summary = (
            f"{self.keeper.added} places added" if self.params.only_new else self.recorder.summary()
        )
        print(f"{summary}; their descriptors follow, see {self.keeper.folder / LOG}")
