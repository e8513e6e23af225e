"""The recorder: each keyframe is on disk when it is taken. Descriptors come afterwards."""

import subprocess
import sys
import time
from collections import deque
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import NavSatFix

from vpr_ros import images
from vpr_ros.errors import VprError
from vpr_ros.geometry import SECOND
from vpr_ros.maps import locks
from vpr_ros.maps.database import FILE, Database
from vpr_ros.maps.writer import Recording, create_database, require_free, set_label
from vpr_ros.nodes.base import VprNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.parameters import RecorderParameters
from vpr_ros.settings import names, read_sections
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.keyframes import KeyframeRule
from vpr_ros.sources.messages import POSES, Message, from_time
from vpr_ros.sources.tracks import Tracks
from vpr_ros.srv import Label
from vpr_ros.techniques.registry import recipe

POSE_TYPES = dict(zip(POSES, (PoseWithCovarianceStamped, PoseStamped, Odometry), strict=True))
SENSOR = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
POSE_WAIT = 2.0  # seconds that a frame waits for the pose after it


class RecorderNode(VprNode[RecorderParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.held = ExitStack()
        self.database = self.open_map()
        self.rule, self.tracks = KeyframeRule(self.params), Tracks(self.params, keep=30 * SECOND)
        self.waiting: deque[tuple[float, Frame]] = deque(maxlen=100)
        self.recording: Recording | None = None
        self.frame_id, self.first_frame, self.count = "", 0.0, 0

        self.create_subscription(Odometry, "odom", self.tracks.add_odometry, SENSOR)
        self.create_subscription(NavSatFix, "fix", self.tracks.add_fix, SENSOR)
        if find_spec("tf2_msgs"):  # the ROS 2 wheels come without it
            from tf2_msgs.msg import TFMessage

            add, static = self.tracks.transforms.add, DurabilityPolicy.TRANSIENT_LOCAL
            self.create_subscription(TFMessage, "/tf", partial(add, static=False), SENSOR)
            qos = QoSProfile(depth=100, durability=static)
            self.create_subscription(TFMessage, "/tf_static", partial(add, static=True), qos)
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
        if not (extending := (folder / FILE).exists()):
            require_free(folder)
            folder.mkdir(parents=True, exist_ok=True)
        locks.wait_for_index(folder)
        self.held.enter_context(locks.writing(folder))
        self.get_logger().info(f"{'extending' if extending else 'recording'} {folder}")
        return Database(folder, writable=True) if extending else create_database(folder, wanted)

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

    def on_frame(self, frame: Message) -> None:
        if decoded := self.camera.read(frame):
            stamp = from_time(decoded[0].stamp) or self.get_clock().now().nanoseconds
            image = images.fit_within(decoded[1], images.KEYFRAME_SIDE)
            self.waiting.append((now := time.monotonic(), Frame(str(stamp), image.view, stamp)))
            self.first_frame = self.first_frame or now
            self.store_ready()

    def store_ready(self) -> None:
        while self.waiting and not self.awaits_pose(*self.waiting[0]):
            self.store(*self.waiting.popleft())

    def awaits_pose(self, received: float, frame: Frame) -> bool:
        if self.tracks.frame_id:
            return time.monotonic() - received < POSE_WAIT and not self.tracks.reaches(
                frame.stamp or 0
            )
        topics = map(self.resolve_topic_name, ("odom", "/tf", self.params.pose_topic or "odom"))
        return time.monotonic() - self.first_frame < POSE_WAIT and any(
            map(self.count_publishers, topics)
        )

    def store(self, received: float, frame: Frame) -> None:
        frame, frame_id = self.tracks.annotate(frame), self.tracks.frame_id
        if frame_id != self.frame_id:  # a recording has one frame
            self.rule, self.recording, self.frame_id = KeyframeRule(self.params), None, frame_id
        if self.rule.admit(frame.load(), frame.stamp or 0, frame.pose):
            with self.database.transaction():
                name = time.strftime("%Y-%m-%d %H:%M:%S")
                self.recording = self.recording or Recording(self.database, name, frame_id)
                self.recording.add(frame, images.encode_keyframe(frame.load()))
            self.count += 1
            self.worked_since(received)

    def on_label(self, request: Label.Request, response: Label.Response) -> Label.Response:
        try:
            if not self.count:
                raise VprError("no place has been recorded yet")
            set_label(self.database, place := len(self.database) - 1, request.label)
            response.success, response.message = True, f"place {place}"
        except VprError as error:
            response.message = str(error)
        return response

    def health(self) -> tuple[str, dict[str, object]]:
        if fault := self.camera.trouble():
            self.warn(fault)
        poses = self.frame_id or "none"
        return fault, {
            "keyframes": self.count,
            "poses": poses,
            "bad_frames": self.camera.bad_frames,
        }

    def close(self) -> None:
        """Launch allows seconds for this, so a process of its own computes the descriptors."""
        with self.held:
            while self.waiting:
                self.store(*self.waiting.popleft())
        if not self.count:
            return
        folder, config = self.database.folder, self.params.technique_config
        update = [sys.executable, Path(sys.argv[0]).with_name("vpr"), "map", "update", folder]
        with (folder / "update.log").open("w") as log, locks.indexing(folder) as lock:
            subprocess.Popen(
                [*map(str, update), *(["--config", config] if config else [])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=[lock],
            )
        print(f"{self.count} keyframes recorded; their descriptors follow, see {log.name}")
