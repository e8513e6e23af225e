"""Calibrations and mountings, from files, messages and bags."""

import logging
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support import MOUNTING, calibration_file, pose_of, refusal, vpr
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.sources.camera_info import calibration_of, info_fields, read_calibration
from vpr_ros.sources.cameras import Cameras, given_camera
from vpr_ros.sources.export import write_bag
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.street import CAMERA
from vpr_ros.sources.trajectory import Sample
from vpr_ros.sources.transforms import Transforms

LENS = Calibration((640, 480), (500.0, 510.0), (321.5, 238.0), (-0.2, 0.05, 1e-05, 0.0, 0.01))
FILE = """image_width: 640
image_height: 480
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [500, 0, 321.5,
         0, 510., 238, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.05, 1e-05, 0, 0.01]
"""
ECHOED = """header:
  frame_id: camera
height: 480
width: 640
distortion_model: plumb_bob
D: [-0.2, 0.05, 1.0e-05, 0.0, 0.01]
K: [500.0, 0.0, 321.5, 0.0, 510.0, 238.0, 0.0, 0.0, 1.0]
binning_x: 0
roi:
  x_offset: 0
  do_rectify: false
---
"""
SPELLINGS = {
    "plain": FILE.encode(),
    "windows": b"\xef\xbb\xbf" + FILE.replace("\n", "\r\n").encode(),
    "utf-16": FILE.encode("utf-16"),
    "tabs": FILE.replace("\n  ", "\n\t").encode(),
    "opencv": f"%YAML:1.0\n---\n{FILE}".replace("matrix:", "matrix: !!opencv-matrix").encode(),
    "no model": FILE.replace("distortion_model: plumb_bob\n", "").encode(),
    "echoed": ECHOED.encode(),
}


def info(calibration=LENS, frame_id="camera", roi=(0, 0, 0, 0), **fields):
    region = SimpleNamespace(
        **dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
    )
    defaults = {"header": SimpleNamespace(frame_id=frame_id), "binning_x": 0, "binning_y": 0}
    return SimpleNamespace(**info_fields(calibration) | defaults | fields, roi=region)


def cameras(topic="/camera/image_raw", links=None, **options):
    transforms, settings = Transforms(), SourceOptions(**options)
    for frame, pose in (links or {}).items():
        transforms.static[frame] = Sample(0, pose.values(), "base_link")
    return Cameras(settings, settings, topic, transforms)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it(spelling, tmp_path):
    (file := tmp_path / "camera.yaml").write_bytes(SPELLINGS[spelling])
    assert read_calibration(file, rectified=False) == LENS


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("image_width: 640\n", "", "no image_width"),
        ("480", "tall", "image_height must be a whole number"),
        ("321.5", "321,5", "camera_matrix must be a list of 9"),
        ("510.", ".nan", "camera_matrix must be a list of 9"),
        ("[500,", "[4.2,", "no focal length in pixels"),
        ("321.5,\n         0, 510., 238, 0, 0,", "0, 0, 510, 0, 321.5, 238,", "row by row"),
        ("distortion_coefficients", "dist_coeffs", "no distortion_coefficients"),
        ("plumb_bob", "omni", "unknown distortion model 'omni'"),
        ("plumb_bob", "equidistant", "has 4 coefficients, not 5"),
        ("data: [-0.2", "data: -0.2: [", "not valid YAML"),
        (FILE, "just words", "not a ROS calibration file"),
        ("image_height: 480", "image_height: 360", "is for 640x360 pixels"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_leaves_no_map(old, new, cause, day, tmp_path):
    (file := tmp_path / "camera.yaml").write_text(FILE.replace(old, new))
    arguments = "--out", tmp_path / "map", "--preset", "light", "--camera", file
    line = refusal("map", "build", day, *arguments)
    assert cause in line and "camera.yaml" in line and not (tmp_path / "map").exists()


def test_binning_and_a_region_keep_the_ray_of_each_pixel():
    window = calibration_of(info(roi=(100, 40, 400, 300), binning_x=2, binning_y=4), False)
    assert window.size == (200, 75)
    middle_of_bin = [100 + 2 * 30 + 0.5, 40 + 4 * 20 + 1.5]
    assert window.rays(np.array([[30.0, 20]])) == pytest.approx(
        LENS.rays(np.array([middle_of_bin]))
    )


def test_a_rectified_topic_sees_each_point_where_opencv_has_moved_it():
    turn = Rotation.from_rotvec([0.01, -0.03, 0.02]).as_matrix()
    projection = np.array([[420, 0, 300, 0], [0, 420, 250, 0], [0, 0, 1, 0.0]])
    source = cameras("/left/image_rect_color")
    source.add_info(info(r=turn.ravel(), p=projection.ravel()))
    calibration = source.at("camera", 0, (640, 480)).calibration

    point = np.array([[0.4, -0.3, 2.0]])
    lens = info().k.reshape(3, 3), np.array(LENS.distortion)
    expected = cv2.undistortPoints(LENS.pixels(point)[None], *lens, R=turn, P=projection)[0]
    ours = calibration.pixels(Pose.of(calibration.offset).to_local(point))
    assert ours == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("topic", "kind", "is_raw"),
    [
        ("/direct/rectangle", "auto", True),
        ("/image", "rectified", False),
        ("/image_rect", "raw", True),
    ],
)
def test_which_images_are_rectified(topic, kind, is_raw):
    source = cameras(topic, image_kind=kind)
    source.add_info(info())
    assert bool(source.at("camera", 0, (640, 480)).calibration.distortion) == is_raw


def test_the_second_camera_of_a_stereo_pair_lies_beside_the_first_ones_frame():
    projection = [500, 0, 320, -60, 0, 500, 240, 0, 0, 0, 1, 0]
    assert calibration_of(info(frame_id="left", p=projection), True).offset[0] == pytest.approx(
        0.12
    )
    assert calibration_of(info(frame_id="right", p=projection), True).offset[0] == 0


def test_zeros_are_uncalibrated_and_the_maps_calibration_does_not_stand_in():
    source = cameras()
    assert source.at("camera", 0, (640, 480)).completed_by(CAMERA) == CAMERA
    source.add_info(info(None))
    assert not source.at("camera", 0, (640, 480)).completed_by(CAMERA).calibration
    assert not source.warning


@pytest.mark.parametrize("frame", ["camera_link", "camera", "camera_optical_frame"])
def test_a_frame_in_body_axes_or_in_optical_ones_gives_the_same_mounting(frame):
    body = pose_of(np.array([-0.3, 0.1, 0.5]), Rotation.from_euler("xyz", [0.05, 0.5, 3.0]))
    optical = body @ Camera().in_base
    source = cameras(links={frame: body if frame == "camera_link" else optical})
    given = given_camera(SourceOptions(mounting="-0.3, 0.1, 0.5, 0.05, 0.5, 3"))
    for camera in (source.at(frame, 0, (640, 480)), given):
        assert camera.in_base.travel(optical) < 1e-5


@pytest.mark.parametrize("angles", [(0, -0.96, 0), (np.pi, 0.1, 0), (np.pi / 2, -0.17, 1)])
def test_optical_axes_that_look_up_or_are_rolled_stay_optical(angles):
    optical = pose_of(np.ones(3), Rotation.from_euler("xyz", angles)) @ Camera().in_base
    camera = cameras(links={"camera": optical}).at("camera", 0, (640, 480))
    assert camera.in_base.travel(optical) < 1e-5


@pytest.mark.parametrize(
    ("text", "cause"), [("0 0 1", "six numbers"), ("0 0 1 0 0 180", "radians")]
)
def test_a_bad_mounting_is_refused(text, cause):
    with pytest.raises(VprError, match=cause):
        given_camera(SourceOptions(mounting=text))


def test_a_bag_carries_the_camera(day, poses, tmp_path):
    fisheye = replace(LENS, distortion=(0.1, 0.0, 0.0, 0.0), fisheye=True)
    camera = "--camera", calibration_file(tmp_path / "c.yaml", fisheye), "--mounting", MOUNTING
    vpr("bag", day, "--poses", poses, *camera, "--out", tmp_path / "bag")
    frame = next(iter(open_source(tmp_path / "bag").frames))
    assert frame.camera.calibration == fisheye
    assert frame.camera.in_base.travel(CAMERA.in_base) < 1e-4


def test_a_bag_whose_camera_info_does_not_fit_still_makes_a_map(street, tmp_path, caplog):
    source = cameras()
    source.add_info(info())
    assert source.at("camera", 0, (640, 360)).uncalibrated and "640x360" in source.warning

    broken = Camera(replace(LENS, focal=(1.0, 1.0)))
    frames = [replace(frame, camera=broken) for frame in street.drive([0, 2, 4]).frames]
    write_bag(replace(street.drive([]), frames=frames), tmp_path / "bag")
    with caplog.at_level(logging.WARNING):
        said = vpr("map", "build", tmp_path / "bag", "--out", tmp_path / "map", "--preset", "light")
    assert "3 places" in said and caplog.text.count("CameraInfo is not used") == 1


def test_the_camera_info_of_real_ros_1_bags(data):
    (frame, *_) = open_source(data / "bags" / "ros1_fiducials" / "aruco_images.bag").frames
    assert frame.camera.calibration.focal == pytest.approx((1014.34, 1011.69), abs=0.01)
    colour = "/device_0/sensor_1/Color_0"
    options = SourceOptions(topic=f"{colour}/image/data", info_topic=f"{colour}/info/camera_info")
    bag = data / "bags" / "ros1_realsense" / "single_depth_color_640x480.bag"
    assert next(iter(open_source(bag, options).frames)).camera.calibration.size == (640, 480)
