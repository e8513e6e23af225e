"""Write a source out again: as a folder of images, or as a rosbag2."""

from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from vpr_ros.common import images
from vpr_ros.common.errors import VprError
from vpr_ros.common.files import atomically
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.common.progress import progress
from vpr_ros.sources.frames import Source


def write_folder(source: Source, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for index, frame in enumerate(progress(source.frames, "rendering", source.count)):
        (folder / f"{index}.jpg").write_bytes(images.encode_jpeg(frame.load(), 95))
    return folder


def write_bag(source: Source, out: Path, rate: float = 10.0, storage: str = "mcap") -> None:
    """Images go to /image, poses to /pose and odometry to /odom."""
    if out.exists():
        raise VprError(f"{out} exists already; choose another name")
    store = get_typestore(Stores.ROS2_HUMBLE)
    connections: dict[str, Any] = {}

    def new(kind: str, *fields: Any) -> Any:
        return store.types[kind.replace("/", "/msg/")](*fields)

    def pose_message(pose: Pose) -> Any:
        position, turn = pose.values()[:3], pose.values()[3:]
        parts = new("geometry_msgs/Point", *position), new("geometry_msgs/Quaternion", *turn)
        return new("geometry_msgs/Pose", *parts)

    def write(topic: str, stamp: int, frame_id: str, kind: str, *fields: object) -> None:
        time = new("builtin_interfaces/Time", *divmod(stamp, SECOND))
        message = new(kind, new("std_msgs/Header", time, frame_id), *fields)
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
        writer.write(connections[topic], stamp, store.serialize_cdr(message, message.__msgtype__))

    rest = new("geometry_msgs/Twist", *[new("geometry_msgs/Vector3", 0.0, 0.0, 0.0)] * 2)
    twist = new("geometry_msgs/TwistWithCovariance", rest, np.zeros(36))
    plugin = StoragePlugin[storage.upper()]
    with atomically(out) as folder, Writer(folder, version=8, storage_plugin=plugin) as writer:
        for index, frame in enumerate(progress(source.frames, "writing", source.count)):
            stamp = frame.stamp or round((index + 1) * SECOND / rate if frame.stamp is None else 1)
            if frame.pose:
                write(
                    "/pose",
                    stamp,
                    source.frame_id,
                    "geometry_msgs/PoseStamped",
                    pose_message(frame.pose),
                )
            if frame.odometry:
                pose = new(
                    "geometry_msgs/PoseWithCovariance", pose_message(frame.odometry), np.zeros(36)
                )
                write("/odom", stamp, "odom", "nav_msgs/Odometry", "base_link", pose, twist)
            height, width, _ = (image := frame.load()).shape
            fields = height, width, "bgr8", 0, 3 * width, image.ravel()
            write("/image", stamp, "camera", "sensor_msgs/Image", *fields)
