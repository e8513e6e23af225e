"""The pose of the base over real topics, through a rear camera that is tilted and off centre."""

from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import qos_profile_sensor_data
from robot import header, localizing, running, transform
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from support import STEP, localize, pose_of, through
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose, deviations
from vpr_ros.maps.selection import open_finished
from vpr_ros.nodes import graph
from vpr_ros.nodes.base import LATEST
from vpr_ros.nodes.camera_messages import info_message
from vpr_ros.sources.export import write_bag
from vpr_ros.sources.messages import pose_values
from vpr_ros.sources.street import CAMERA, HALF_WIDTH
from vpr_ros.srv import WhereAmI

pytestmark = pytest.mark.usefixtures("dds")

# The robot faces down the street, and this camera looks back, up by 8° and a little rolled.
LENS = Calibration((640, 400), (460.0, 460.0), (315.0, 230.0), (-0.2, 0.04, 0.0, 0.0))
TILT = Rotation.from_rotvec([0.14, 0, 0.03])
LEVEL_IN_BASE = Pose.planar(-0.45, 0.2, np.pi)
REAR = LEVEL_IN_BASE @ CAMERA.in_base @ pose_of(np.zeros(3), TILT)


class RearCamera:
    def __init__(self, robot, street, lens=LENS):
        self.robot, self.street, self.lens = robot, street, lens
        self.info = robot.advertise(CameraInfo, "camera_info", qos_profile_sensor_data)
        mounting = TFMessage(transforms=[transform(0, "base_link", "camera", REAR)])
        robot.advertise(TFMessage, "/tf_static", LATEST).publish(mounting)

    def image(self, x, y=0.0):
        """Publishes the CameraInfo that goes with it."""
        info = info_message(self.lens)
        info.header = header(self.robot.seconds + 1)
        self.info.publish(info)
        return through(LENS, self.street.view(x, y), TILT)


def base_at(x, y=0.0):
    """Of the robot whose camera is where the street's own would be."""
    return Pose.planar(x, y, 0) @ LEVEL_IN_BASE.inverse()


def tf(seconds, parent, child, pose):
    return TFMessage(transforms=[transform(seconds, parent, child, pose)])


def off_by(message, expected):
    metres, radians = Pose.of(pose_values(message)).separation(expected)
    return metres, np.degrees(radians)


def points_of(cloud):
    return np.frombuffer(cloud.data, np.float32).reshape(-1, 3)


def test_a_map_of_the_front_camera_places_the_base_through_the_rear_one(metric_map, street):
    with localizing(metric_map, initialpose=True) as robot:
        camera = RearCamera(robot, street)
        poses = robot.listen(PoseWithCovarianceStamped, "vpr/pose")
        seeds = robot.listen(PoseWithCovarianceStamped, "initialpose")
        inliers, points = (
            robot.listen(PointCloud2, f"vpr/{name}") for name in ("inliers", "points")
        )
        assert "no current match" in robot.call(WhereAmI, "vpr/where_am_i").message

        match = robot.show(camera.image(10.2, 0.8))
        robot.wait(lambda: poses and seeds and inliers and points)
        assert match.accepted and match.metric and match.frame_id == "map"
        for message in (match, poses[0], seeds[0]):
            metres, degrees = off_by(message, base_at(10.2, 0.8))
            assert metres < 0.03 and degrees < 0.2
        assert deviations(poses[0].pose.covariance.reshape(6, 6))[0] < 0.1
        assert len(points_of(inliers[0])) == match.inliers < len(points_of(points[0]))
        assert np.median(np.abs(points_of(points[0])[:, 1])) == pytest.approx(HALF_WIDTH, abs=0.05)
        answer = robot.call(WhereAmI, "vpr/where_am_i")
        assert answer.success and answer.match == match

        camera.lens = None  # a CameraInfo of zeros
        for x in (12, 13.5, 15):
            match = robot.show(camera.image(x))
        metres, degrees = off_by(match, base_at(15))
        assert match.accepted and not match.metric and metres < 1.5 and degrees < 15

        robot.call(Trigger, "vpr/pause")
        answer = robot.call(WhereAmI, "vpr/where_am_i")
        assert not answer.success and "paused" in answer.message


def test_the_recorder_takes_the_camera_by_itself_and_map_to_odom_follows(street, tmp_path):
    map = tmp_path / "map"
    with running(graph.record({"map": str(map), "preset": "light"})) as robot:
        moving, camera = robot.advertise(TFMessage, "/tf"), RearCamera(robot, street)
        for index in range(10):
            moving.publish(tf(robot.seconds + 1, "map", "base_link", base_at(STEP * index)))
            robot.send(camera.image(STEP * index))
            robot.idle(0.1)
        robot.wait(lambda: robot.health["/recorder"].get("keyframes") == "10")
        robot.destroy_node()
    recorded = open_finished(map).camera(0)
    assert recorded.calibration == LENS and recorded.in_base.travel(REAR) < 1e-4

    odom_in_map = Pose.planar(3, -2, 1.0)
    with localizing(map, publish_tf=True) as robot:
        moving, camera = robot.advertise(TFMessage, "/tf"), RearCamera(robot, street)
        heard = robot.listen(TFMessage, "/tf")

        def ours():
            return [t for m in heard for t in m.transforms if t.header.frame_id == "map"]

        def odometry(seconds):
            moving.publish(
                tf(seconds, "odom", "base_link", odom_in_map.inverse() @ base_at(5.2, 0.5))
            )
            robot.idle(0.2)

        assert robot.show(camera.image(5.2, 0.5)).metric
        odometry(robot.seconds)  # later than its image
        robot.wait(ours)
        metres, degrees = off_by(ours()[0], odom_in_map)
        assert ours()[0].child_frame_id == "odom" and metres < 0.05 and degrees < 0.3
        odometry(robot.seconds + 0.25)
        robot.wait(lambda: len(ours()) == 2)

        moving.publish(tf(robot.seconds + 1.1, "other_map", "odom", odom_in_map))
        odometry(robot.seconds + 0.5)
        robot.idle(0.5)
        assert len(ours()) == 2, "a frame has one parent"


def test_a_lossless_replay_gives_the_poses_of_the_command(metric_map, street, tmp_path):
    drive = street.drive(np.arange(2, 12, 1.1), 0.6, calibrated=True)
    frames = [
        replace(f, camera=replace(CAMERA, mounting=tuple(REAR.values()))) for f in drive.frames
    ]
    write_bag(replace(drive, frames=frames), bag := tmp_path / "bag")
    expected = localize(metric_map, bag, tmp_path / "r.csv")
    with localizing(metric_map, bag=str(bag), lossless=True) as robot:
        robot.wait(lambda: robot.processes["player"].poll() is not None)
        robot.wait(lambda: len(robot.matches) >= len(frames))
    assert all(match.metric for match in robot.matches)
    for index, name in enumerate(("x", "y", "z", "qx", "qy", "qz", "qw")):
        ours = [pose_values(match)[index] for match in robot.matches]
        assert ours == pytest.approx(expected[name].astype(float), abs=1e-4)


def test_two_localisers_are_refused(metric_map):
    with pytest.raises(VprError, match="another localiser"):
        graph.localize({"map": str(metric_map), "publish_tf": True, "initialpose": True})
