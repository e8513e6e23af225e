"""TF as tf2 reads it, and the TF of bags."""

from types import SimpleNamespace as Fields

import cv2
import numpy as np
import pytest
from bag_messages import STORE, at, header, new, odometry, tf
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import Writer
from scipy.spatial.transform import Rotation

from support import pose_of, refusal, vpr
from vpr_ros.common.geometry import SECOND
from vpr_ros.sources.live_odometry import LiveOdometry
from vpr_ros.sources.messages import topics_around
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.transforms import HISTORY, Transforms


def tree(*messages):
    transforms = Transforms(keep=HISTORY)
    for message in messages:
        transforms.add(message, static=False)
    return transforms


def x_of(transforms, seconds):
    pose = transforms.lookup("map", "base", round(seconds * SECOND))
    return pose and pytest.approx(pose.position[0])


def matrix(pose):
    return np.block([[pose.rotation.as_matrix(), pose.position[:, None]], [np.eye(4)[3]]])


@given(st.integers(0, 10_000))
def test_any_two_frames_of_a_tree_are_related_as_their_matrices_say(seed):
    rng, transforms, in_root = np.random.default_rng(seed), Transforms(), [np.eye(4)]
    for child in range(1, 8):
        parent = rng.integers(child)
        pose = pose_of(rng.normal(size=3), Rotation.from_quat(rng.normal(size=4)))
        transforms.add(tf(5, f"/{parent}", str(child), pose), static=rng.random() < 0.5)
        in_root.append(in_root[parent] @ matrix(pose))
    target, source = rng.integers(8, size=2)
    found = transforms.lookup(str(target), str(source), 5 * SECOND)
    assert np.allclose(matrix(found), np.linalg.inv(in_root[target]) @ in_root[source])


def test_a_stale_link_above_the_common_ancestor_does_not_matter():
    transforms = tree(tf(1, "earth", "map", at(9)), tf(50, "map", "base", at(2)))
    assert x_of(transforms, 50) == 2 and transforms.reaches("map", "base", 50 * SECOND)
    assert transforms.lookup("earth", "base", 50 * SECOND) is None


def test_ten_seconds_are_kept_and_interpolated_and_nothing_is_extrapolated():
    transforms = tree(tf(100, "map", "base", at(0)), tf(109, "map", "base", at(9)))
    assert [x_of(transforms, t) for t in (99, 104, 110)] == [None, 4, None]
    transforms.add(tf(101, "map", "base", at(5)), static=False)  # eight seconds late
    assert [x_of(transforms, t) for t in (100.5, 109)] == [2.5, 9]
    transforms.add(tf(112, "map", "base", at(9)), static=False)
    assert [x_of(transforms, t) for t in (101, 111)] == [None, 9]


def test_one_old_transform_is_dropped_and_several_are_a_new_start():
    transforms = tree(tf(100, "map", "base", at(1)), tf(0, "map", "base", at(7)))
    assert [x_of(transforms, t) for t in (0, 100)] == [None, 1]
    for seconds in (1, 2):
        transforms.add(tf(seconds, "map", "base", at(7)), static=False)
    assert [x_of(transforms, t) for t in (0.5, 100)] == [7, None]


def test_a_frame_has_the_parent_that_it_had_at_the_stamp():
    transforms = tree(tf(1, "map", "base", at(1)), tf(2, "lift", "base", at(0.5)))
    transforms.add(tf(0, "map", "lift", at(30)), static=True)
    assert [x_of(transforms, t) for t in (1, 1.5, 2)] == [1, 1, 30.5]


def test_static_and_moving_transforms_replace_each_other():
    transforms = tree(tf(1, "map", "base", at(1)))
    transforms.add(tf(0, "map", "base", at(2)), static=True)
    assert x_of(transforms, 77) == 2
    transforms.add(tf(3, "map", "base", at(3)), static=False)
    assert [x_of(transforms, t) for t in (3, 77)] == [3, None]


def test_topics_are_looked_for_from_the_nearest_namespace_outwards():
    assert topics_around("tf", "/a/b/image") == ["/a/b/tf", "/a/tf", "/tf"]
    assert topics_around("tf", "/a/recorder", "b/image") == ["/a/tf", "/b/tf", "/tf"]


def test_live_odometry_is_interpolated_unless_the_camera_has_its_own_clock():
    live = LiveOdometry()
    for seconds in (100, 100.1, 100.2):
        live.add(odometry(seconds, at(seconds - 100)), now=0)
    found = [live.at(round(t * SECOND), now=0).position[0] for t in (100.05, 7, 5000)]
    assert found == pytest.approx([0.05, 0.2, 0.2])
    assert [live.is_coming(round(t * SECOND), now=0) for t in (100.1, 100.25, 5000)] == [0, 1, 0]
    assert live.at(100 * SECOND, now=2) is None, "the odometry has stopped"


@pytest.fixture
def bag(day_images, tmp_path):
    """Writes a bag of these topics, with one image at 5 s."""

    def write(topics, camera="/camera/image"):
        jpeg = cv2.imencode(".jpg", day_images[0])[1].ravel()
        image = new("sensor_msgs/CompressedImage", header(5, "camera"), "jpeg", jpeg)
        with Writer(tmp_path / "bag", version=8) as writer:
            for topic, messages in (topics | {camera: [image]}).items():
                kind = messages[0].__msgtype__
                connection = writer.add_connection(topic, kind, typestore=STORE)
                for message in messages:
                    writer.write(connection, SECOND, STORE.serialize_cdr(message, kind))
        return tmp_path / "bag"

    return write


def first_pose(path, **options):
    source = open_source(path, SourceOptions(**options))
    pose = next(iter(source.frames)).pose
    x, y, _ = pose.position.round(6) if pose else [None] * 3
    return Fields(frame_id=source.frame_id, xy=(x, y), warning=source.origin.warning)


def driving(base="base_link"):
    return [tf(t, "odom", base, at(2 * t)) for t in (4.5, 5.5)]


@pytest.mark.parametrize(
    "topics",
    [
        {"/tf_static": [tf(0, "map", "odom", at(3, 0, np.pi / 2))], "/tf": driving()},
        {"/tf_static": [tf(0, "odom", "map", at(3, 0, np.pi / 2).inverse())], "/tf": driving()},
        {
            "/tf_static": [
                tf(0, "earth", "map", at(7)),
                tf(0, "earth", "odom", at(10, 0, np.pi / 2)),
            ],
            "/tf": driving(),
        },
        {"/tf": [*driving(), *(tf(t, "map", "odom", at(t - 2, 0, np.pi / 2)) for t in (1, 9))]},
    ],
    ids=["usual", "map under odom", "common ancestor", "slow SLAM"],
)
def test_a_bag_has_the_poses_that_tf2_would_give(bag, topics):
    assert first_pose(bag(topics)) == Fields(frame_id="map", xy=(3, 10), warning="")


TWO_ROBOTS = {
    **{f"/{name}/tf": driving() for name in "ab"},
    **{f"/{name}/tf_static": [tf(0, "map", "odom", at(0, y))] for name, y in (("a", 1), ("b", 2))},
}


@pytest.mark.parametrize(("robot", "y"), [("a", 1), ("b", 2)])
def test_the_tf_of_the_cameras_own_robot_is_used(bag, robot, y):
    assert first_pose(bag(TWO_ROBOTS, camera=f"/{robot}/front/image")).xy == (10, y)


def test_the_user_chooses_where_the_camera_belongs_to_neither_robot(bag, tmp_path):
    found = first_pose(path := bag(TWO_ROBOTS))
    assert found.frame_id == "" and "--tf-topic: /a/tf, /b/tf" in found.warning
    assert first_pose(path, tf_topic="b/tf").xy == (10, 2)
    out = tmp_path / "map"
    assert "TF topic 'c/tf'" in refusal("map", "build", path, "--out", out, "--tf-topic", "c/tf")


@pytest.mark.parametrize(
    ("topics", "cause"),
    [
        ({"/tf": driving()}, "run your localiser"),
        ({"/odom": [odometry(5, at(10))]}, "run your localiser"),
        (
            {
                "/odom": [odometry(5, at(10))],
                "/tf": [*driving("base_footprint"), tf(5, "map", "odom", at(1))],
            },
            "set base_frame.*base_footprint",
        ),
    ],
)
def test_a_map_in_the_odometry_frame_says_why(bag, topics, cause, tmp_path, caplog):
    vpr("map", "build", path := bag(topics), "--out", tmp_path / "map", "--preset", "light")
    assert "poses are in 'odom'" in caplog.text
    assert all(part in caplog.text for part in cause.split(".*"))
    assert not first_pose(path, map_frame="odom").warning, "the user has asked for that frame"
