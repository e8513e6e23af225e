"""Recording a map from a driving robot."""

import signal
import time

import numpy as np
import pytest
from amcl import Amcl
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from robot import header, localizing, odometry, running, transform
from sensor_msgs.msg import NavSatFix
from tf2_msgs.msg import TFMessage

from support import refusal, vpr
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Map
from vpr_ros.nodes import graph
from vpr_ros.nodes.base import LATEST
from vpr_ros.srv import Label

pytestmark = pytest.mark.usefixtures("dds")


def recording(map, **arguments):
    usual = {"map": str(map), "preset": "light", "min_distance": 1.4, "loops": False}
    specs = graph.record(usual | arguments)
    return running(specs, arguments.get("namespace", ""))


def drive(robot, street, publish_pose, count=24):
    """Half a metre a frame. Poses come between the images, so they must be interpolated."""
    publish_pose(99.75, Pose.planar(-0.125, 0, 0))
    for index in range(count):
        robot.send(street.view(index / 2), seconds=100 + index)
        publish_pose(100.75 + index, Pose.planar((index + 0.75) / 2, 0, 0))
        robot.idle(0.05)
    robot.idle(0.5)


def indexed(map, places):
    end = time.monotonic() + 60
    while (Database(map).get("manifest") or {}).get("places") != places or (
        map / "building"
    ).exists():
        assert time.monotonic() < end, (map / "update.log").read_text()
        time.sleep(0.1)
    return Map(map)


def tf(seconds, parent, child, x):
    return TFMessage(transforms=[transform(seconds, parent, child, Pose.planar(x, 0, 0))])


def test_two_launches_lead_from_nothing_to_a_relocaliser(street, tmp_path):
    with recording(map := tmp_path / "map", loops=True) as robot:
        wheels, gps = robot.advertise(Odometry, "odom"), robot.advertise(NavSatFix, "fix")
        fix = NavSatFix(header=header(100), latitude=51.5, longitude=0.9)
        fix.status.status = 0
        gps.publish(fix)
        drive(robot, street, lambda *sample: wheels.publish(odometry(*sample)))
        assert robot.call(Label, "vpr/label", label="dock").success
        assert "another process" in refusal("map", "update", map)
    with localizing(map) as robot:
        match = robot.show(street.view(10.5))
    assert (match.place, match.label) == (7, "dock")
    places = Map(map).places()
    assert [place.pose[0] for place in places] == pytest.approx(1.5 * np.arange(8))
    assert (places[0].frame_id, places[0].fix[:3], places[5].fix) == ("odom", (51.5, 0.9, 0), None)


def test_tf_poses_survive_kill_9_and_a_second_recording_extends_the_map(street, tmp_path):
    with recording(map := tmp_path / "map") as robot:
        moving = robot.advertise(TFMessage, "/tf")
        robot.advertise(TFMessage, "/tf_static", LATEST).publish(tf(0, "map", "odom", 20))
        robot.idle(0.3)
        drive(robot, street, lambda t, p: moving.publish(tf(t, "odom", "base_link", p.position[0])))
        robot.processes["recorder"].send_signal(signal.SIGKILL)
        robot.processes.pop("recorder").wait()
        robot.destroy_node()
    assert "vpr map update" in refusal("map", "info", map)
    assert "8 poses in 'map'" in vpr("map", "update", map)
    assert Map(map).place(2).pose[0] == pytest.approx(23)

    with recording(map, namespace="second") as robot:
        for x in (30, 30, 30, 40, 40, 50):  # no poses: the picture decides
            robot.send(street.view(x))
            robot.idle(0.1)
        robot.wait(lambda: robot.health["/second/recorder"].get("keyframes") == "3")
    assert [(p.recording, p.pose) for p in indexed(map, 11).places()[8:]] == [(1, None)] * 3


@pytest.mark.parametrize("kind", [PoseStamped, PoseWithCovarianceStamped])
def test_poses_come_from_a_topic(street, kind, tmp_path):
    with recording(tmp_path / "map", pose_topic="slam/pose") as robot:
        publisher = robot.advertise(kind, "slam/pose")

        def publish(seconds, pose):
            full = odometry(seconds, pose).pose
            publisher.publish(
                kind(
                    header=header(seconds, "world"), pose=full.pose if kind is PoseStamped else full
                )
            )

        drive(robot, street, publish, count=7)
    places = indexed(tmp_path / "map", 3).places()
    assert [(p.frame_id, round(p.pose[0], 6)) for p in places] == [
        ("world", 0),
        ("world", 1.5),
        ("world", 3),
    ]


def test_a_robot_in_a_namespace_takes_its_own_tf_through_a_common_ancestor(street, tmp_path):
    with recording(tmp_path / "map", namespace="rover/front") as robot:
        others, own = (robot.advertise(TFMessage, topic) for topic in ("/tf", "/rover/tf"))
        static = robot.advertise(TFMessage, "/rover/tf_static", LATEST)
        stray = robot.advertise(TFMessage, "/rover/front/tf_static", LATEST)
        stray.publish(tf(0, "camera_link", "camera_optical", 0))
        others.publish(tf(99, "map", "base_link", 500))
        for child, x in (("map", 100), ("odom", 120)):
            static.publish(tf(0, "earth", child, x))

        def publish(seconds, pose):
            own.publish(tf(seconds, "odom", "base_link", pose.position[0]))
            others.publish(tf(seconds, "map", "base_link", 500))

        drive(robot, street, publish, count=7)
    places = indexed(tmp_path / "map", 3).places()
    assert [(p.frame_id, round(p.pose[0], 6)) for p in places] == [
        ("map", x) for x in (20, 21.5, 23)
    ]


def test_frames_and_labels_wait_for_a_slow_slam(street, tmp_path):
    """Its transforms are five seconds apart, in which the camera sends 150 frames."""
    speed, views = 1.5, [street.view(x) for x in np.arange(0, 7.5, 0.25)]
    with recording(tmp_path / "map") as robot:
        publisher = robot.advertise(TFMessage, "/tf")
        robot.wait(robot.camera.get_subscription_count)
        start = time.time() - 0.01
        publisher.publish(tf(start, "map", "odom", 20))
        publisher.publish(tf(start, "odom", "base_link", 0))

        def each_frame(index, now):
            publisher.publish(tf(now, "odom", "base_link", speed * (now - start)))
            if index == 75:
                assert robot.call(Label, "vpr/label", label="door").success

        robot.film(robot.camera, np.repeat(views, 5, axis=0), each_frame=each_frame)
        publisher.publish(tf(time.time(), "map", "odom", 20))
        robot.wait(lambda: int(robot.health["/recorder"].get("keyframes", 0)) >= 5)
    places = Database(tmp_path / "map").places(0, 5)
    expected = [20 + speed * (place.stamp / SECOND - start) for place in places]
    assert [place.pose[0] for place in places] == pytest.approx(expected, abs=0.01)
    assert np.diff(expected).max() < 1.6
    assert [place.label for place in places] == ["", "", "door", "", ""]


def test_the_first_place_has_a_pose_though_amcl_dates_its_transforms_ahead(street, tmp_path):
    with recording(tmp_path / "map") as robot:
        amcl = Amcl(robot, pose=Pose.planar(20, 0, 0))
        robot.wait(robot.camera.get_subscription_count)
        robot.idle(0.3)
        still = Pose.planar(0, 0, 0)
        robot.film(robot.camera, [street.view(0)] * 30, 10, lambda _, now: amcl.scan(now, still))
    assert [(p.frame_id, p.pose[0]) for p in indexed(tmp_path / "map", 1).places()] == [("map", 20)]


def test_falling_back_to_the_odometry_frame_is_reported_with_its_cause(street, tmp_path, capfd):
    with recording(tmp_path / "map") as robot:
        wheels, publisher = robot.advertise(Odometry, "odom"), robot.advertise(TFMessage, "/tf")

        def publish(seconds, pose):
            wheels.publish(odometry(seconds, pose))
            publisher.publish(tf(seconds, "map", "odom", 20))
            publisher.publish(tf(seconds, "odom", "base_footprint", pose.position[0]))

        drive(robot, street, publish, count=7)
        robot.wait(lambda: robot.health["/recorder"].get("keyframes") == "3")
    for text in (robot.health["/recorder"]["message"], *capfd.readouterr()):
        assert "poses are in 'odom'" in text and "set base_frame" in text


def test_the_spacing_follows_ros2_param_set(street, tmp_path):
    with recording(tmp_path / "map") as robot:
        wheels = robot.advertise(Odometry, "odom")
        assert robot.param_set("recorder", "min_distance", 0.9).successful
        drive(robot, street, lambda *sample: wheels.publish(odometry(*sample)), count=7)
    assert [p.pose[0] for p in indexed(tmp_path / "map", 4).places()] == pytest.approx([0, 1, 2, 3])


def test_no_place_loses_its_pose_when_time_starts_again(street, tmp_path):
    with recording(tmp_path / "map") as robot:
        publisher = robot.advertise(TFMessage, "/tf")
        for _ in range(2):
            for index in range(4):
                robot.send(street.view(2 * index), seconds=100 + index)
                robot.idle(0.1)
                publisher.publish(tf(100 + index, "map", "base_link", 2 * index))
                robot.idle(0.1)
    places = indexed(tmp_path / "map", 8).places()
    assert [(p.frame_id, p.pose[0]) for p in places] == [("map", x) for x in (0, 2, 4, 6) * 2]
