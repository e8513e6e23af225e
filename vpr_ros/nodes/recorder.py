"""The recorder: each keyframe is on disk when it is taken. Descriptors come afterwards."""

import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

from vpr_ros.common import images
from vpr_ros.common.errors import VprError
from vpr_ros.mapping.live import LiveRecorder
from vpr_ros.mapping.recording import create_map, require_free
from vpr_ros.maps import locks
from vpr_ros.maps.database import FILE, Database
from vpr_ros.maps.writing import opened_for_writing
from vpr_ros.nodes.base import SENSOR, VprNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.camera_watch import CameraWatch
from vpr_ros.nodes.conversions import time_message
from vpr_ros.nodes.parameters import RecorderParameters
from vpr_ros.nodes.tf_listener import TfListener
from vpr_ros.settings import names, read_sections
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.messages import POSES, Message, from_time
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
        self.held = ExitStack()
        self.tracks = Tracks(self.params, keep=POSE_HISTORY)
        self.tf = TfListener(self, self.tracks.transforms)
        self.watch = CameraWatch(self, self.tf)  # a bad calibration file must not leave a map
        self.last_header: Header | None = None
        self.recorder = LiveRecorder(self.open_map(), self.tracks, self.params)

        self.create_subscription(Odometry, "odom", self.tracks.add_odometry, SENSOR)
        self.create_subscription(NavSatFix, "fix", self.tracks.fixes.add, SENSOR)
        if self.params.pose_topic:
            self.pose_search = self.every(0.05, self.find_pose_topic)
        self.create_service(Label, "vpr/label", self.on_label)
        self.camera = Camera(self, "image", self.on_frame, depth=5)
        self.every(0.02, self.store_ready)

    def open_map(self) -> Database:
        params = self.params
        if not params.map:
            raise VprError("no map was given; set the parameter map")
        wanted = recipe(
            params.preset, names(params.techniques), read_sections(params.technique_config)
        )
        folder = Path(params.map).expanduser().resolve()
        locks.wait_for_index(folder)
        if (folder / FILE).exists():
            self.get_logger().info(f"extending {folder}")
            return self.held.enter_context(opened_for_writing(folder))
        require_free(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.held.enter_context(locks.writing(folder))
        self.get_logger().info(f"recording {folder}")
        return create_map(folder, wanted)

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
            camera = partial(self.watch.at, self.last_header, images.size(decoded[1]))
            self.recorder.add(Frame(str(stamp), image.view, stamp), time.monotonic(), camera)
            self.store_ready()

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
        return "; ".join(
            filter(None, [fault, self.recorder.pose_warning, self.watch.cameras.warning])
        ), values

    def close(self) -> None:
        """Launch allows seconds for this, so a process of its own computes the descriptors."""
        with self.held:
            self.recorder.store_all()
        if not self.recorder.count:
            return
        folder, config = self.recorder.database.folder, self.params.technique_config
        vpr = Path(sys.argv[0]).with_name("vpr")
        update = [sys.executable, vpr, "map", "update", "--new-places", folder]
        with (folder / "update.log").open("w") as log, locks.indexing(folder) as lock:
            subprocess.Popen(
                [*map(str, update), *(["--config", config] if config else [])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=[lock],
            )
        if self.recorder.pose_warning:
            print(f"warning: {self.recorder.pose_warning}")
        print(f"{self.recorder.summary()}; their descriptors follow, see {log.name}")
