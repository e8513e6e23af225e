"""A camera as ROS messages, and what a keyframe carries for the pose."""

import array
from dataclasses import replace

from sensor_msgs.msg import CameraInfo

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose
from vpr_ros.localizer.geometry_stage import Sight
from vpr_ros.msg import CameraView
from vpr_ros.nodes.conversions import pose_message
from vpr_ros.sources.camera_info import calibration_of, info_fields
from vpr_ros.sources.messages import pose_values

JPEG_QUALITY = 95  # about 70 kB, which pass the smallest receive buffer in one go


def info_message(calibration: Calibration | None) -> CameraInfo:
    """Without the calibration's `offset`. None gives zeros."""
    return CameraInfo(**info_fields(calibration))


def add_sight(view: CameraView, camera: Camera, grey: Array | None, lossless: bool) -> None:
    if camera.calibration or camera.uncalibrated:
        view.calibration = [info_message(camera.calibration)]
    if camera.calibration:
        view.image_axes = pose_message(Pose.of(camera.calibration.offset))
    if camera.mounting:
        view.mounting = [pose_message(Pose.of(camera.mounting))]
    if grey is not None:
        data = images.encode_png(grey) if lossless else images.encode_jpeg(grey, JPEG_QUALITY)
        view.grey.format = "png" if lossless else "jpeg"
        view.grey.data = array.array("B", data)


def sight_of(view: CameraView) -> Sight:
    mounting = tuple(pose_values(view.mounting[0])) if view.mounting else None
    camera = Camera(mounting=mounting)
    for info in view.calibration:
        calibration = calibration_of(info, rectified=False)
        if calibration:
            calibration = replace(calibration, offset=tuple(pose_values(view.image_axes)))
        camera = Camera(calibration, mounting, uncalibrated=not calibration)
    data = view.grey.data
    return Sight(camera, images.decode_grey(data.tobytes()) if data else None)
