"""The camera of each image: from what the user gives, else from CameraInfo and TF."""

import logging
import math
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from vpr_ros.common.camera import OPTICAL_IN_BODY, Camera, misfit
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.common.images import Size
from vpr_ros.sources.camera_info import calibration_of, read_calibration
from vpr_ros.sources.messages import Message
from vpr_ros.sources.options import CameraOptions, TfOptions
from vpr_ros.sources.trajectory import MAX_GAP
from vpr_ros.sources.transforms import Transforms

RECTIFIED_TOPIC = re.compile(r"(?<![a-z])(?<!non_)(rect|rectified|undistorted)(?![a-z])")
MOUNTING_DECIMALS = 6  # so that rounding in TF does not make a new camera for each place
MAX_ROLL_SINE, MIN_PITCH_COSINE = 0.2, 0.4  # of a camera in body axes: 12° and 66°

log = logging.getLogger(__name__)


def given_camera(options: CameraOptions, topic: str = "") -> Camera:
    """What the user has said. `topic` is that of the images, if they have one."""
    mounting = _parse_mounting(options.mounting) if options.mounting else None
    if not options.camera:
        return Camera(mounting=mounting)
    file = Path(options.camera).expanduser()
    calibration = read_calibration(file, _is_rectified(options, topic))
    return Camera(calibration, mounting, uncalibrated=not calibration, file=str(file))


def info_topics(image_topic: str) -> list[str]:
    """Where the CameraInfo of an image topic may be, the likeliest first."""
    image = PurePosixPath("/", image_topic)
    if image.name == "compressed":
        image = image.parent
    return [str(image.parent / "camera_info"), str(image / "camera_info")]


def optical_frame(camera_index: int) -> str:
    """Of the images that we publish with a mounting."""
    return f"vpr_camera{f'_{camera_index}' if camera_index else ''}_optical_frame"


def published_mounting(camera: Camera) -> Pose | None:
    """For `optical_frame` on TF. A CameraInfo of ours has no offset, so this includes it."""
    return camera.in_base if camera.mounting else None


class Cameras:
    """For the images of one topic, live or in a bag."""

    def __init__(
        self, options: CameraOptions, tf: TfOptions, topic: str, transforms: Transforms
    ) -> None:
        self.given, self.transforms = given_camera(options, topic), transforms
        self.rectified, self.base_frame = _is_rectified(options, topic), tf.base_frame.lstrip("/")
        self.reported: Camera | None = None  # by the last CameraInfo
        self.frame_id = ""  # of that message
        self.body_frames: set[str] = set()  # that the user has been told of
        self.info_fault = self.warning = ""

    def add_info(self, info: Message) -> None:
        self.frame_id, self.info_fault = info.header.frame_id, ""
        try:
            calibration = calibration_of(info, self.rectified)
        except VprError as error:
            calibration, self.info_fault = None, str(error)
        self.reported = Camera(calibration, uncalibrated=not calibration)

    def mounting(self, frame_id: str, stamp: int) -> tuple[float, ...] | None:
        """`frame_id` is that of the image."""
        if self.given.mounting:
            return self.given.mounting
        for frame in filter(None, (self.frame_id.lstrip("/"), frame_id.lstrip("/"))):
            if pose := self.transforms.lookup(self.base_frame, frame, stamp, overhang=MAX_GAP):
                if not _has_body_axes(frame, pose):
                    return _rounded(pose)
                if frame not in self.body_frames:
                    self.body_frames.add(frame)
                    log.warning("'%s' is taken to have x along the view; else set mounting", frame)
                return _rounded(_optical(pose))
        return None

    def at(self, frame_id: str, stamp: int, size: Size) -> Camera:
        """The camera of an image. `warning` then says what is wrong with it, if anything."""
        camera = self.given if self.given.file else self.reported or Camera()
        fault = "" if self.given.file else self.info_fault
        if camera.calibration and not camera.calibration.has_shape_of(size):
            fault = misfit(camera.calibration, size)
        self.warning = fault and f"CameraInfo is not used, so poses are coarse: {fault}"
        mounting = self.mounting(frame_id, stamp)
        if camera.calibration and not (mounting or fault) and self.transforms.frames():
            self.warning = (
                f"TF does not lead from '{self.base_frame}' to the camera's frame '{frame_id}'; "
                "publish that, or set mounting"
            )
        return replace(camera, mounting=mounting).for_image(size)


def _is_rectified(options: CameraOptions, topic: str) -> bool:
    if options.image_kind == "auto":
        return bool(RECTIFIED_TOPIC.search(topic.lower()))
    return options.image_kind == "rectified"


def _parse_mounting(text: str) -> tuple[float, ...]:
    try:
        values = [float(word) for word in re.split(r"[\s,]+", text.strip(" []()"))]
    except ValueError:
        values = []
    if len(values) != 6 or not math.isfinite(sum(values)):
        raise VprError(f"mounting = '{text}': give six numbers, as x y z roll pitch yaw")
    if max(map(abs, values[3:])) > 2 * math.pi:
        raise VprError(f"mounting = '{text}': the angles are in radians, as in a URDF")
    return _rounded(_optical(Pose.of_angles(values[:3], *values[3:])))


def _has_body_axes(frame: str, in_base: Pose) -> bool:
    """An image's frame should have optical axes, but many drivers name the camera's link.

    Read as optical, such a frame would give an image that lies on its side and looks up.
    """
    _, y_up, z_up = in_base.matrix[2]
    is_level = abs(y_up) < MAX_ROLL_SINE
    return (
        "optical" not in frame and is_level and (z_up > MIN_PITCH_COSINE or frame.endswith("link"))
    )


def _optical(body: Pose) -> Pose:
    return body @ Pose.of(OPTICAL_IN_BODY)


def _rounded(pose: Pose) -> tuple[float, ...]:
    return tuple(round(value, MOUNTING_DECIMALS) + 0.0 for value in pose.values())  # no -0.0
