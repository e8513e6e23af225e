"""What AMCL gets from us."""

from dataclasses import replace

import numpy as np
import pytest
from amcl import Amcl
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from robot import localizing
from robot import odometry as odometry_message

from support import PLACES, STEP
from vpr_ros.common.geometry import Pose
from vpr_ros.mapping.build import build_map
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.opening import open_source
from vpr_ros.techniques.registry import recipe

pytestmark = pytest.mark.usefixtures("dds")

RATE = 10  # frames a second
HERE = Pose.planar(0, 0, 0)


def watch(robot, amcl, images, odometry=lambda index: HERE):
    def scan(index, seconds):
        wheels.publish(odometry_message(seconds, odometry(index)))
        if amcl:
            amcl.scan(seconds, odometry(index))

    wheels = robot.wheels = getattr(robot, "wheels", None) or robot.advertise(Odometry, "odom")
    robot.wait(robot.camera.get_subscription_count)
    robot.film(robot.camera, images, RATE, scan)


def driving(index, until=PLACES):
    return Pose.planar(STEP * min(index, until), 0, 0)


def parked(image, seconds):
    """The same view, with a sensor's noise."""
    noise = np.random.default_rng(0).integers(-4, 5, (4, *image.shape))
    noisy = (image + noise).clip(0, 255).astype(np.uint8)
    return [noisy[index % 4] for index in range(round(seconds * RATE))]


def places(amcl):
    return [round(seed.position[0] / STEP) for seed in amcl.seeds]


def test_a_parked_robot_whose_amcl_starts_20_s_late_gets_one_pose_and_one_more_if_kidnapped(
    data, tmp_path
):
    day = open_source(data / "gardens_point" / "day_left")
    frames = [replace(f, pose=Pose.planar(STEP * i, 0, 0)) for i, f in enumerate(day.frames)]
    map = build_map(replace(day, frames=frames, frame_id="map"), tmp_path / "map")
    views = image_files(data / "gardens_point" / "night_right")
    arrival, elsewhere = [read_image(file) for file in views[130:146]], read_image(views[110])
    with localizing(map.path, initialpose=True) as robot:
        # Three frames at each place, so that a slow CPU misses none of the places.
        watch(robot, None, np.repeat(arrival, 3, axis=0), lambda i: driving(i // 3))
        watch(robot, None, parked(arrival[-1], 20), lambda _: driving(15))
        watch(robot, amcl := Amcl(robot), parked(arrival[-1], 12), lambda _: driving(15))
        assert places(amcl) == pytest.approx([145], abs=2)
        watch(robot, amcl, parked(elsewhere, 20), lambda _: driving(15))
        assert places(amcl) == pytest.approx([145, 110], abs=2)


@pytest.mark.parametrize("reports", [["tf"], ["amcl_pose"]], ids=str)
def test_a_good_estimate_is_left_alone_and_a_wrong_one_is_not(light_map, day_images, reports):
    covered = [0 * day_images[0]] * 15
    spin = list(np.random.default_rng(0).integers(0, 255, (15, 120, 160, 3), np.uint8))
    with localizing(light_map, initialpose=True, every_frame=True, namespace="r") as robot:
        robot.show(day_images[0])
        amcl = Amcl(robot, pose=HERE, reports=reports, tf_topic="tf")
        amcl.scan(robot.seconds, HERE)
        for start, interruption in ((0, covered), (10, spin), (20, [])):
            odometry = [Pose.planar(STEP * place, 0, 0) for place in range(start, start + 10)]
            watch(robot, amcl, day_images[start : start + 10], odometry.__getitem__)
            assert robot.matches[-1].accepted
            watch(robot, amcl, interruption, lambda _, last=odometry[-1]: last)
        assert not amcl.seeds

        amcl.map_to_odom, amcl.is_new = Pose.planar(0, 8, 0), True
        watch(robot, amcl, parked(day_images[29], 6), lambda _: odometry[-1])
        assert places(amcl) == [29]


@pytest.mark.parametrize("reports", [["tf", "amcl_pose"], []], ids=str)
def test_a_localiser_gets_one_pose_at_each_start(light_map, day_images, reports):
    with localizing(light_map, initialpose=True) as robot:
        for _ in range(2):
            watch(robot, amcl := Amcl(robot, reports=reports), parked(day_images[12], 7))
            amcl.stop()
            assert places(amcl) == [12]


def test_no_pose_is_sent_after_a_turn_towards_a_wall(light_map, day_images):
    wall = np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8)
    turned = driving(11) @ Pose.planar(0, 0, np.pi / 2)
    with localizing(light_map, initialpose=True) as robot:
        robot.show(day_images[0])
        watch(robot, None, day_images[:12], driving)
        robot.idle(0.3)
        assert robot.matches[-1].accepted
        watch(robot, amcl := Amcl(robot), parked(wall, 4), lambda _: turned)
        assert not amcl.seeds


def test_no_pose_is_sent_once_the_camera_has_died(light_map, day_images):
    with localizing(light_map, initialpose=True) as robot:
        robot.show_until(day_images[12], lambda match: match.accepted)
        robot.wait(lambda: "have stopped" in robot.health["/music"].get("message", ""))
        amcl = Amcl(robot)
        robot.idle(2)
        assert not amcl.seeds


def test_a_diagonal_route_gives_a_covariance_that_nav2_takes(street, day_images, tmp_path):
    drive, turn = street.drive(STEP * np.arange(PLACES)), Pose.planar(0, 0, -np.pi / 4)
    frames = [replace(frame, pose=turn @ frame.pose) for frame in drive.frames]
    map = build_map(replace(drive, frames=frames), tmp_path / "map", recipe("light"))
    with localizing(map.path, initialpose=True) as robot:
        poses = robot.listen(PoseWithCovarianceStamped, "vpr/pose")
        watch(robot, amcl := Amcl(robot), day_images[:25], driving)
    assert len(amcl.seeds) == 1 and min(poses[-1].pose.covariance) < 0
