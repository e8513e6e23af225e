"""Loops, several cameras, edits and mapping while localising, over real topics."""

import math
import shutil

import numpy as np
import pytest
import two_cameras
from nav_msgs.msg import Odometry
from robot import header, localizing, odometry, running, transform
from sensor_msgs.msg import Image, NavSatFix
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from support import MOUNTING, PLACES, STEP, calibration_file, vpr
from vpr_ros.common.geometry import Pose
from vpr_ros.maps.map import Map
from vpr_ros.maps.selection import open_finished
from vpr_ros.msg import Loop
from vpr_ros.nodes import graph
from vpr_ros.nodes.base import LATEST
from vpr_ros.nodes.conversions import image_message
from vpr_ros.sources.export import write_bag
from vpr_ros.sources.messages import pose_values
from vpr_ros.sources.street import CAMERA, Street
from vpr_ros.srv import Label

pytestmark = pytest.mark.usefixtures("dds")


def test_the_recorder_publishes_loops_to_an_earlier_recording(metric_map, street, tmp_path):
    map = shutil.copytree(metric_map, tmp_path / "map")
    camera = calibration_file(tmp_path / "camera.yaml", CAMERA.calibration)
    with running(
        graph.record({"map": str(map), "camera": str(camera), "mounting": MOUNTING})
    ) as robot:
        loops, wheels = robot.listen(Loop, "vpr/loop"), robot.advertise(Odometry, "odom")
        drawn = robot.listen(MarkerArray, "vpr/loop_markers")
        for index in range(5):
            wheels.publish(odometry(200 + index, Pose.planar(STEP * index, 0, 0)))
            robot.send(street.view(9.4 + STEP * index, 0.2), seconds=200 + index)
            robot.idle(0.2)
        robot.wait(lambda: len(loops) == 5 and drawn)
    for index, loop in enumerate(loops):
        assert (loop.header.stamp.sec, loop.place, loop.earlier_recording) == (
            200 + index,
            20 + index,
            0,
        )
        assert loop.earlier_stamp.sec == loop.earlier_place + 1 and loop.has_pose
        true = Pose.planar(9.4 + STEP * (index - loop.earlier_place), 0.2, 0)
        assert (
            Pose.of(pose_values(loop.pose.pose)).travel(true)
            < 0.05
            < 10 * loop.pose.covariance[0] ** 0.5
        )
    assert len(open_finished(map).database.loops(range(25))) == 5


def test_two_cameras_are_recorded_at_once_and_find_the_way_back(tmp_path):
    cameras = {"image_topic": "image,rear/image", "map": str(map := tmp_path / "map")}
    mountings = zip(("front", "rear"), (two_cameras.FRONT, two_cameras.REAR), strict=True)
    links = [transform(0, "base_link", f"{n}_optical", c.in_base) for n, c in mountings]

    def publish(robot, rear, frame, seconds):
        rear.publish(image_message(frame.others[0].load(), header(seconds, "rear_optical")))
        return image_message(frame.load(), header(seconds, "front_optical"))

    with running(graph.record(cameras | {"loops": False})) as robot:
        robot.advertise(TFMessage, "/tf_static", LATEST).publish(TFMessage(transforms=links))
        rear, wheels = robot.advertise(Image, "rear/image"), robot.advertise(Odometry, "odom")
        for index, frame in enumerate(two_cameras.drive(STEP * np.arange(12)).frames):
            wheels.publish(odometry(100 + index, frame.pose))
            robot.send(publish(robot, rear, frame, 100 + index))
            robot.idle(0.3)
    assert [each.poses for each in open_finished(map).database.recordings()] == [12, 12]

    with localizing(**cameras, every_frame=True) as robot:
        robot.advertise(TFMessage, "/tf_static", LATEST).publish(TFMessage(transforms=links))
        rear, back = (
            robot.advertise(Image, "rear/image"),
            two_cameras.drive(STEP * np.arange(9, 2, -1), returning=True),
        )
        for index, frame in enumerate(back.frames):
            if index < 4:
                match = robot.show(publish(robot, rear, frame, 200 + index))
            else:  # the front camera has died
                robot.matches.clear()
                publish(robot, rear, frame, 200 + index)
                match = robot.next_match()
            assert index < 2 or Pose.of(pose_values(match.pose.pose)).travel(frame.pose) < 1
        assert match.accepted and match.camera == 1


def test_a_bag_of_two_cameras_is_replayed_in_step(rig_map, tmp_path):
    back = two_cameras.drive(STEP * np.arange(9, 4, -1) + 0.3, returning=True, calibrated=True)
    write_bag(back, tmp_path / "bag")
    replay = {"bag": str(tmp_path / "bag"), "image_topic": "/image,/camera_1/image"}
    map = shutil.copytree(rig_map, tmp_path / "map")
    with localizing(map, lossless=True, mapping=True, **replay) as robot:
        for frame in back.frames:
            match = robot.next_match()
            assert match.metric and Pose.of(pose_values(match.pose.pose)).travel(frame.pose) < 0.05


def test_a_running_graph_takes_labels_follows_edits_and_maps_what_is_new(
    street_map, street, tmp_path
):
    map, beyond = shutil.copytree(street_map, tmp_path / "map"), Street(200, seed=5)

    def drive(places, along=street):
        return [robot.show(along.view(STEP * place)) for place in places]

    def await_revision(revision):
        while robot.health["/music"].get("revision") != str(revision):
            drive([1, 0])
            robot.idle(0.2)

    with localizing(map, every_frame=True, mapping=True) as robot:
        fixes = robot.listen(NavSatFix, "vpr/fix")
        assert "not sure" in robot.call(Label, "vpr/label", label="dock").message
        robot.wait(lambda: robot.camera.get_subscription_count() == 2)
        drive(range(5))
        assert robot.call(Label, "vpr/label", label="dock", radius=2.0).message == "place 4"
        assert [match.label for match in drive(range(5, 8))] == ["dock", "", ""]

        assert not any(match.accepted for match in drive(range(12), beyond))
        drive(range(20, 40))
        await_revision(2)
        assert drive(range(3, 8), beyond)[-1].accepted and len(Map(map)) == PLACES + 12

        rows = (f"{place},{50 + 1e-5 * place},8\n" for place in range(PLACES))
        (file := tmp_path / "gps.csv").write_text("place,lat,lon\n" + "".join(rows))
        vpr("map", "poses", map, file)
        await_revision(3)
        assert drive(range(5))[-1].frame_id == "gps_enu"
        robot.wait(lambda: fixes and math.isclose(fixes[-1].latitude, 50.00004, abs_tol=5e-6))

        vpr("map", "remove", map, "--places", "10-14")
        await_revision(4)
        matches = drive(range(7, 19))
        assert matches[-1].accepted and not {m.place for m in matches} & {*range(10, 15)}
