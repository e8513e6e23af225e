"""Write a source out again: as a folder of images, or as a rosbag2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import interfaces
from rosbags.interfaces import Qos, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores

from vpr_ros.common import images
from vpr_ros.common.errors import VprError
from vpr_ros.common.files import atomically
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.common.gps import Fix
from vpr_ros.common.progress import progress
from vpr_ros.sources.bags.bag import type_store
from vpr_ros.sources.camera_info import info_fields
from vpr_ros.sources.cameras import optical_frame, published_mounting
from vpr_ros.sources.frames import Frame, Source

BASE_FRAME = "base_link"
HAS_FIX, GPS_SERVICE, APPROXIMATED = 0, 1, 1  # constants of NavSatStatus and NavSatFix
UNLIMITED = QosTime(0, 0)
LATCHED = Qos(  # or `ros2 bag play` would not keep the mounting for nodes that start later
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=UNLIMITED,
    lifespan=UNLIMITED,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=UNLIMITED,
    avoid_ros_namespace_conventions=False,
)


def write_folder(source: Source, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for index, frame in enumerate(progress(source.frames, "rendering", source.count)):
        (folder / f"{index}.jpg").write_bytes(images.encode_jpeg(frame.load(), 95))
    return folder


def write_bag(source: Source, out: Path, rate: float = 10.0, storage: str = "mcap") -> None:
    """The topics are /image, /pose, /odom and /fix; for the camera, /camera_info and /tf_static."""
    if out.exists():
        raise VprError(f"{out} exists already; choose another name")
    plugin = StoragePlugin[storage.upper()]
    with atomically(out) as folder, Writer(folder, version=8, storage_plugin=plugin) as writer:
        topics = Topics(writer, source.frame_id)
        for index, frame in enumerate(progress(source.frames, "writing", source.count)):
            stamp = frame.stamp or round((index + 1) * SECOND / rate if frame.stamp is None else 1)
            topics.write_poses(frame, stamp)
            if frame.fix:
                topics.write_fix(frame.fix, stamp)
            for camera_index, each in enumerate((frame, *frame.others)):
                if each:
                    topics.write_image(each, stamp, camera_index)


class Topics:
    def __init__(self, writer: Writer, frame_id: str) -> None:
        self.writer, self.frame_id = writer, frame_id
        self.store = type_store(Stores.ROS2_HUMBLE)
        self.connections: dict[str, Any] = {}
        self.mountings: dict[int, Any] = {}  # the transform of each camera

    def write_poses(self, frame: Frame, stamp: int) -> None:
        if frame.pose:
            fields = self._header(stamp, self.frame_id), self._pose(frame.pose)
            self._write("/pose", stamp, self._new("geometry_msgs/PoseStamped", *fields))
        if frame.odometry:
            still = self._new("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
            twist, unknown = self._new("geometry_msgs/Twist", still, still), np.zeros(36)
            odometry = self._new(
                "nav_msgs/Odometry",
                self._header(stamp, "odom"),
                BASE_FRAME,
                self._new("geometry_msgs/PoseWithCovariance", self._pose(frame.odometry), unknown),
                self._new("geometry_msgs/TwistWithCovariance", twist, unknown),
            )
            self._write("/odom", stamp, odometry)

    def write_fix(self, fix: Fix, stamp: int) -> None:
        status = self._new("sensor_msgs/NavSatStatus", HAS_FIX, GPS_SERVICE)
        covariance = np.diag(fix.variances()).ravel()
        fields = self._header(stamp, BASE_FRAME), status, *fix[:3], covariance, APPROXIMATED
        self._write("/fix", stamp, self._new("sensor_msgs/NavSatFix", *fields))

    def write_image(self, frame: Frame, stamp: int, camera_index: int) -> None:
        """The topics of the second camera are under /camera_1, and so on."""
        prefix = f"/camera_{camera_index}" if camera_index else ""
        height, width, _ = (image := frame.load()).shape
        camera = frame.camera.for_image((width, height))
        mounting = published_mounting(camera)
        header = self._header(stamp, optical_frame(camera_index) if mounting else "camera")
        if mounting and camera_index not in self.mountings:
            self._write_mounting(mounting, stamp, camera_index)
        if camera.calibration or camera.uncalibrated:
            fields = info_fields(camera.calibration)
            fields |= {"d": np.array(fields["d"], float), "binning_x": 0, "binning_y": 0}
            whole = self._new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
            info = self._new("sensor_msgs/CameraInfo", header, **fields, roi=whole)
            self._write(f"{prefix}/camera_info", stamp, info)
        pixels = height, width, "bgr8", 0, 3 * width, image.ravel()
        self._write(f"{prefix}/image", stamp, self._new("sensor_msgs/Image", header, *pixels))

    def _write_mounting(self, mounting: Pose, stamp: int, camera_index: int) -> None:
        """With those of the other cameras, as only the last message is kept."""
        shift = self._new("geometry_msgs/Vector3", *mounting.position)
        transform = self._new("geometry_msgs/Transform", shift, self._pose(mounting).orientation)
        fields = self._header(stamp, BASE_FRAME), optical_frame(camera_index), transform
        self.mountings[camera_index] = self._new("geometry_msgs/TransformStamped", *fields)
        self._write(
            "/tf_static",
            stamp,
            self._new("tf2_msgs/TFMessage", [*self.mountings.values()]),
            [LATCHED],
        )

    def _pose(self, pose: Pose) -> Any:
        point = self._new("geometry_msgs/Point", *pose.values()[:3])
        turn = self._new("geometry_msgs/Quaternion", *pose.values()[3:])
        return self._new("geometry_msgs/Pose", point, turn)

    def _header(self, stamp: int, frame_id: str) -> Any:
        time = self._new("builtin_interfaces/Time", *divmod(stamp, SECOND))
        return self._new("std_msgs/Header", time, frame_id)

    def _new(self, kind: str, *fields: Any, **named: Any) -> Any:
        return self.store.types[kind.replace("/", "/msg/")](*fields, **named)

    def _write(self, topic: str, stamp: int, message: Any, qos: Sequence[Qos] = ()) -> None:
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(
                topic, kind, typestore=self.store, offered_qos_profiles=qos
            )
        self.writer.write(self.connections[topic], stamp, self.store.serialize_cdr(message, kind))
