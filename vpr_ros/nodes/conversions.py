"""Build ROS messages."""

import array

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Point,
    PoseWithCovarianceStamped,
    Quaternion,
    TransformStamped,
    Vector3,
)
from geometry_msgs.msg import Pose as PoseMessage
from sensor_msgs.msg import Image, NavSatFix, NavSatStatus, PointCloud2, PointField
from std_msgs.msg import Header

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.common.gps import Fix
from vpr_ros.localizer.positioning import Estimate


def time_message(stamp: int) -> Time:
    return Time(sec=stamp // SECOND, nanosec=stamp % SECOND)


def packed(values: Array, code: str) -> "array.array[float]":
    """rclpy takes an `array.array` whole, but checks anything else one value at a time."""
    return array.array(code, np.asarray(values, code).tobytes())


def image_message(image: Array, header: Header) -> Image:
    height, width, channels = image.shape
    message = Image(header=header, height=height, width=width, encoding="bgr8")
    message.step, message.data = width * channels, packed(image, "B")
    return message


def point(values: Array) -> Point:
    return Point(**dict(zip("xyz", map(float, values), strict=True)))


def pose_message(pose: Pose) -> PoseMessage:
    orientation = Quaternion(**dict(zip("xyzw", pose.values()[3:], strict=True)))
    return PoseMessage(position=point(pose.position), orientation=orientation)


def transform_message(pose: Pose, parent: str, child: str, stamp: int) -> TransformStamped:
    header = Header(stamp=time_message(stamp), frame_id=parent)
    message = TransformStamped(header=header, child_frame_id=child)
    x, y, z = pose.position.tolist()
    message.transform.translation = Vector3(x=x, y=y, z=z)
    message.transform.rotation = pose_message(pose).orientation
    return message


def cloud_message(points: Array, header: Header) -> PointCloud2:
    """`points` are (N, 3)."""
    size = np.dtype(np.float32).itemsize
    fields = [
        PointField(name=name, offset=size * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate("xyz")
    ]
    data = array.array("B", points.astype("<f4").tobytes())
    layout = {"height": 1, "width": len(points), "point_step": 3 * size, "row_step": len(data)}
    return PointCloud2(header=header, fields=fields, data=data, is_dense=True, **layout)


def estimate_message(estimate: Estimate, stamp: int) -> PoseWithCovarianceStamped:
    header = Header(stamp=time_message(stamp), frame_id=estimate.frame_id)
    message = PoseWithCovarianceStamped(header=header)
    message.pose.pose = pose_message(estimate.pose)
    message.pose.covariance = estimate.covariance.ravel()
    return message


def fix_message(fix: Fix, stamp: int, frame_id: str) -> NavSatFix:
    return NavSatFix(
        header=Header(stamp=time_message(stamp), frame_id=frame_id),
        status=NavSatStatus(status=NavSatStatus.STATUS_FIX),
        latitude=float(fix.latitude),
        longitude=float(fix.longitude),
        altitude=float(fix.altitude),
        position_covariance=np.diag(fix.variances()).ravel(),
        position_covariance_type=NavSatFix.COVARIANCE_TYPE_APPROXIMATED,
    )
