"""Recording a map from a driving robot."""

import signal
import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from robot import header, localizing, odometry, running
from sensor_msgs.msg import NavSatFix

from support import refusal, vpr
from vpr_ros.geometry import Pose
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Map
from vpr_ros.nodes import graph
from vpr_ros.nodes.base import LATEST
from vpr_ros.srv import Label

pytestmark = pytest.mark.usefixtures("dds")


def recording(map, **arguments):
    specs = graph.record({"map": str(map), "preset": "light", "min_distance": 1.4} | arguments)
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


def transform(seconds, parent, child, x):
    message = TransformStamped(header=header(seconds, parent), child_frame_id=child)
    message.transform.translation.x = float(x)
    return message


def test_two_launches_lead_from_nothing_to_a_relocaliser(street, tmp_path):
    with recording(map := tmp_path / "map") as robot:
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
    assert (places[0].frame_id, places[0].fix, places[5].fix) == ("odom", [51.5, 0.9, 0], None)


def test_tf_poses_survive_kill_9_and_a_second_recording_extends_the_map(street, tmp_path):
    TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage

    with recording(map := tmp_path / "map") as robot:
        tf, static = (
            robot.advertise(TFMessage, "/tf"),
            robot.advertise(TFMessage, "/tf_static", LATEST),
        )
        static.publish(TFMessage(transforms=[transform(0, "map", "odom", 20)]))
        robot.idle(0.3)
        drive(
            robot,
            street,
            lambda t, p: tf.publish(
                TFMessage(transforms=[transform(t, "odom", "base_link", p.position[0])])
            ),
        )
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
