"""Calibrations, from CameraInfo messages and from ROS's calibration files."""

import math
from collections.abc import Sized
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml
from transforms3d.quaternions import mat2quat

from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import IDENTITY, Calibration
from vpr_ros.common.errors import VprError, blaming, one_line, unknown
from vpr_ros.common.geometry import Pose
from vpr_ros.sources.messages import Message
from vpr_ros.sources.tables import text_lines

MAX_FILE_BYTES = 2**20
FISHEYE_MODELS = ("equidistant", "fisheye")  # ROS's name, and that of OpenCV and Kalibr's users
COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 14} | dict.fromkeys(FISHEYE_MODELS, 4)
OPENCV_COUNTS = (0, 4, 5, 8, 12, 14)  # of coefficients, which are padded to one of these
MIN_VIEW, MAX_VIEW = 0.01, 20.0  # an image's width in focal lengths: from 0.6° to 169°

FILE_KEYS = {  # the fields of CameraInfo, and their names in a calibration file
    "width": "image_width",
    "height": "image_height",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "r": "rectification_matrix",
    "p": "projection_matrix",
}
ROI_FIELDS = ("x_offset", "y_offset", "width", "height")


def calibration_of(info: Message, rectified: bool) -> Calibration | None:
    """For the images that a CameraInfo goes with. None if it says that they are uncalibrated."""
    raw, projection = _numbers(info, "k", 9).reshape(3, 3), _numbers(info, "p", 12).reshape(3, 4)
    if not raw[0, 0]:
        return None
    matrix = projection[:, :3] if rectified and projection[0, 0] else raw
    roi = info.roi
    width, height = roi.width or info.width, roi.height or info.height
    if min(matrix[0, 0], matrix[1, 1], info.width, info.height) <= 0:
        raise VprError("the focal lengths and the image's size must be above zero")
    if not MIN_VIEW < info.width / matrix[0, 0] < MAX_VIEW:
        raise VprError(f"{matrix[0, 0]:g} is no focal length in pixels for a width of {info.width}")
    if matrix[2, 0] or matrix[2, 1]:
        raise VprError("the camera's matrix must end in 0, 0, 1; list it row by row")
    if not matrix[:2, 2].any():
        raise VprError("the principal point is missing: the camera's matrix has 0, 0 for it")
    if roi.x_offset + width > info.width or roi.y_offset + height > info.height:
        raise VprError(f"the region of interest lies outside the {info.width}x{info.height} pixels")
    unbinned = Calibration(
        size=(width, height),
        focal=(float(matrix[0, 0]), float(matrix[1, 1])),
        centre=(float(matrix[0, 2] - roi.x_offset), float(matrix[1, 2] - roi.y_offset)),
        distortion=() if rectified else _distortion(info),
        fisheye=not rectified and info.distortion_model.lower() in FISHEYE_MODELS,
        offset=_offset(info, projection, rectified),
    )
    binned = width // max(info.binning_x, 1), height // max(info.binning_y, 1)
    return unbinned.resized((max(binned[0], 1), max(binned[1], 1)))


def read_calibration(file: Path, rectified: bool) -> Calibration | None:
    """A file of `camera_calibration`, or a CameraInfo as `ros2 topic echo` prints it."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise VprError(f"{file} is larger than {MAX_FILE_BYTES:,} bytes, so it is no calibration")
    lines = [line.expandtabs() for line in text_lines(file) if not line.startswith("%")]
    with blaming(file):
        try:
            # This loader ignores OpenCV's tags, and leaves numbers such as 1e-05 for `float`.
            fields = next(filter(None, yaml.load_all("\n".join(lines), yaml.BaseLoader)), None)
        except yaml.YAMLError as error:
            raise VprError(f"not valid YAML: {one_line(error)}") from None
        if not isinstance(fields, dict):
            raise VprError("not a ROS calibration file, which has image_width and camera_matrix")
        return calibration_of(_as_message({k.lower(): v for k, v in fields.items()}), rectified)


def info_fields(calibration: Calibration | None) -> dict[str, Any]:
    """Of a CameraInfo for raw images. It leaves out `offset`, and has zeros for no calibration."""
    each = calibration or Calibration((0, 0), (0.0, 0.0), (0.0, 0.0))
    (fx, fy), (cx, cy) = each.focal, each.centre
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, bool(calibration)]], float)
    return {
        "height": each.size[1],
        "width": each.size[0],
        "distortion_model": FISHEYE_MODELS[0] if each.fisheye else _usual_model(each.distortion),
        "d": list(each.distortion),
        "k": matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.column_stack([matrix, np.zeros(3)]).ravel(),
    }


def _usual_model(coefficients: Sized) -> str:
    return "plumb_bob" if len(coefficients) <= COEFFICIENTS["plumb_bob"] else "rational_polynomial"


def _as_message(fields: dict[str, Any]) -> Message:
    def entry(name: str) -> Any:
        value = fields.get(FILE_KEYS[name], fields.get(name))
        value = value.get("data") if isinstance(value, dict) else value
        if (not value and name in ("width", "height", "k")) or (value is None and name == "d"):
            raise VprError(f"it has no {FILE_KEYS[name]}, as a ROS calibration file does")
        return value or []

    def whole(section: Any, name: str, key: str = "") -> int:
        text = section.get(name, "0") if isinstance(section, dict) else section
        if not (isinstance(text, str) and text.isdecimal()):
            raise VprError(f"{key or name} must be a whole number")
        return int(text)

    header, model = fields.get("header"), fields.get("distortion_model") or _usual_model(entry("d"))
    if fields.get("fisheye_model") == "1":  # as OpenCV's calibration sample writes it
        model = FISHEYE_MODELS[0]
    roi = {name: whole(fields.get("roi", {}), name) for name in ROI_FIELDS}
    return SimpleNamespace(
        header=SimpleNamespace(
            frame_id=str(header.get("frame_id", "")) if isinstance(header, dict) else ""
        ),
        distortion_model=str(model),
        roi=SimpleNamespace(**roi),
        **{name: whole(entry(name), name, FILE_KEYS[name]) for name in ("width", "height")},
        **{name: whole(fields, name) for name in ("binning_x", "binning_y")},
        **{name: entry(name) for name in "kdrp"},
    )


def _numbers(info: Message, name: str, count: int | None = None) -> Array:
    """ROS 1 names the matrices in capitals. One that is left out is all zeros."""
    values = getattr(info, name) if hasattr(info, name) else getattr(info, name.upper())
    try:
        numbers: Array = np.array(values, float).ravel()
    except (ValueError, TypeError):
        numbers = np.array([math.nan])
    if not np.isfinite(numbers).all() or (count and len(numbers) not in (0, count)):
        raise VprError(f"{FILE_KEYS[name]} must be a list of {count or 'finite'} numbers")
    return numbers if len(numbers) else np.zeros(count or 0)


def _distortion(info: Message) -> tuple[float, ...]:
    model, coefficients = info.distortion_model.lower(), np.trim_zeros(_numbers(info, "d"), "b")
    if not len(coefficients) and model not in FISHEYE_MODELS:
        return ()
    if model not in COEFFICIENTS:
        raise unknown("distortion model", info.distortion_model, COEFFICIENTS)
    if len(coefficients) > COEFFICIENTS[model]:
        raise VprError(f"{model} has {COEFFICIENTS[model]} coefficients, not {len(coefficients)}")
    count = next(count for count in OPENCV_COUNTS if count >= max(len(coefficients), 1))
    return tuple(np.pad(coefficients, (0, count - len(coefficients))).tolist())


def _offset(info: Message, projection: Array, rectified: bool) -> tuple[float, ...]:
    """See `Calibration.offset`.

    The second camera of a stereo pair should give the first one's frame, and its baseline in the
    projection. Some drivers give it a frame of its own, which has the baseline already.
    """
    turn = _numbers(info, "r", 9).reshape(3, 3) if rectified else np.zeros((3, 3))
    if turn.any() and not np.allclose(turn @ turn.T, np.eye(3) * np.linalg.det(turn), atol=0.01):
        raise VprError(f"{FILE_KEYS['r']} is not a rotation")
    frame_id = info.header.frame_id
    shift = np.zeros(3)
    if frame_id and "right" not in frame_id and projection[0, 0] and projection[1, 1]:
        shift[:2] = -projection[:2, 3] / projection.diagonal()[:2]
    if not shift.any() and (not turn.any() or np.array_equal(turn, np.eye(3))):
        return IDENTITY
    return tuple(Pose(shift, mat2quat(turn.T if turn.any() else np.eye(3))).values())
