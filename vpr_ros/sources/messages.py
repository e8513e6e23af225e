"""The contents of ROS messages. Those of rclpy and those read from bags have the same fields."""

import math
from pathlib import PurePosixPath
from typing import Any

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError, unknown
from vpr_ros.common.geometry import SECOND
from vpr_ros.common.levels import to_8_bits

Message = Any

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
ODOMETRY, FIX, TF = "nav_msgs/msg/Odometry", "sensor_msgs/msg/NavSatFix", "tf2_msgs/msg/TFMessage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POSES = ("geometry_msgs/msg/PoseWithCovarianceStamped", "geometry_msgs/msg/PoseStamped", ODOMETRY)

DEPTH = ("16uc1", "32fc1", "compresseddepth")
PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
BAYER = {  # OpenCV names a pattern by its second row
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
COLOURS: dict[str, tuple[int, int | None]] = {  # channels, conversion to BGR
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    **{name: (1, code) for name, code in BAYER.items()},
}
ENCODINGS = {  # bytes per value, channels, conversion to BGR
    **{f"{name}{8 * size}": (size, *colour) for name, colour in COLOURS.items() for size in (1, 2)},
    **{f"8uc{COLOURS[name][0]}": (1, *COLOURS[name]) for name in ("mono", "bgr", "bgra")},
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2BGR_YUYV)),
    **{name: (1, 1, code) for name, code in PLANAR.items()},
}


def topics_around(name: str, *others: str) -> list[str]:
    """Where to look for the topic `name` of the robot that the nodes or topics `others` belong to.

    The nearest namespace comes first: "tf" around "/a/b/image" is /a/b/tf, /a/tf, /tf.
    """
    namespaces = [parent for other in others for parent in PurePosixPath("/", other).parents[:-1]]
    topics = [f"{namespace}/{name}" for namespace in namespaces]
    return [*dict.fromkeys(topics), f"/{name}"]


def from_time(time: Message) -> int:
    return int(time.sec * SECOND + time.nanosec)


def stamp_of(message: Message) -> int:
    return from_time(message.header.stamp)


def pose_values(message: Message) -> list[float]:
    """Position and quaternion of any of POSES, of a TransformStamped or of a Pose."""
    if hasattr(message, "orientation"):
        p, q = message.position, message.orientation
    elif hasattr(message, "transform"):
        p, q = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)
        p, q = pose.position, pose.orientation
    return [p.x, p.y, p.z, q.x, q.y, q.z, q.w]


def is_pose(values: list[float]) -> bool:
    """Drivers that have not started yet publish NaN, or a quaternion of zeros."""
    return math.isfinite(sum(values)) and any(values[3:])


def image_size(message: Message) -> images.Size:
    """Of an Image or a CompressedImage, without decoding it. A broken one has 1 by 1."""
    if not hasattr(message, "format"):
        return max(message.width, 1), max(message.height, 1)
    try:
        return images.size_of(bytes(message.data))
    except VprError:
        return 1, 1


def decode_image(message: Message) -> Array:
    """An Image or a CompressedImage as BGR."""
    compressed = hasattr(message, "format")
    encoding = message.format if compressed else message.encoding
    if any(name in encoding.lower() for name in DEPTH):
        raise VprError(f"'{encoding}' is a depth image; use the colour or grey camera")
    return (_compressed if compressed else _raw)(message, encoding.lower())


def _compressed(message: Message, encoding: str) -> Array:
    image = images.decode(bytes(message.data))
    for name, code in BAYER.items():
        if encoding.startswith(name) and "compressed bgr" not in encoding:
            return cv2.cvtColor(images.grey(image), code)
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if "compressed rgb" in encoding else image


def _raw(message: Message, encoding: str) -> Array:
    if encoding not in ENCODINGS:
        raise unknown("image encoding", encoding, ENCODINGS)
    images.check_size(width := message.width, rows := message.height)
    size, channels, conversion = ENCODINGS[encoding]
    data, used = np.frombuffer(message.data, np.uint8), width * channels * size
    step = message.step or used
    if encoding in PLANAR:
        rows = rows * 3 // 2
        if 2 * step == 3 * width and len(data) == rows * width:
            step = width  # some drivers count the chroma plane into the step
    if step < used or len(data) < rows * step:
        raise VprError(
            f"the data is too short: {width}x{message.height} {encoding} with step {step} "
            f"needs {rows * max(step, used):,} bytes and has {len(data):,}"
        )
    packed = np.ascontiguousarray(data[: rows * step].reshape(rows, step)[:, :used])
    values = packed.view(f"{'>' if message.is_bigendian else '<'}u{size}")
    pixels = to_8_bits(values.reshape(rows, width, channels))
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error:
        raise VprError(f"{encoding} cannot have the size {width}x{message.height}") from None
