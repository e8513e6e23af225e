"""A bag gives its own robot's poses, or a refusal that names its fault."""

import cv2
import numpy as np
import pytest
import zstandard
from bag_messages import STORE, at, header, new, odometry, pose_stamped, tf
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from support import refusal, vpr
from vpr_ros.common.geometry import SECOND
from vpr_ros.maps.map import Map
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions

COUNT = 30  # frames, a second and a metre apart
WALL_CLOCK = 1_700_000_000
DRIVEN = list(range(COUNT))


def stream(message, rate=2, delay=0.0):
    """Arrivals and messages, from a function of the seconds since the start."""
    return [(t + delay, message(t)) for t in np.arange(0, COUNT, 1 / rate)]


def odom(stamp=lambda t: 100 + t, y=0):
    return stream(lambda t: odometry(stamp(t), at(t, y)))


def driving_tf(prefix="", y=0, delay=0.0):
    frames = f"{prefix}odom", f"{prefix}base_link"
    return stream(lambda t: tf(100 + t + delay, *frames, at(t + delay, y)), delay=delay)


@pytest.fixture
def write(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (COUNT, 24, 32), np.uint8)
    pictures = [cv2.imencode(".png", picture)[1].ravel() for picture in noise]

    def write(topics, stamp=lambda t: 100 + t, camera="/cam", frame="cam", delay=0.0, mode=None):
        def image(t):
            fields = header(stamp(t), frame), "png", pictures[int(t)]
            return new("sensor_msgs/CompressedImage", *fields)

        writer = Writer(tmp_path / "bag", version=8, storage_plugin=StoragePlugin.SQLITE3)
        if mode:
            writer.set_compression(mode, CompressionFormat.ZSTD)
        with writer:
            for topic, messages in (topics | {camera: stream(image, 1, delay)}).items():
                kind = messages[0][1].__msgtype__
                connection = writer.add_connection(topic, kind, typestore=STORE)
                for arrival, message in messages:
                    nanoseconds = WALL_CLOCK * SECOND + round(arrival * SECOND)
                    writer.write(connection, nanoseconds, STORE.serialize_cdr(message, kind))
        return tmp_path / "bag"

    return write


def positions(path, **options):
    source = open_source(path, SourceOptions(every_frame=True, **options))
    assert not source.origin.fault
    return np.array([frame.pose.position[:2] for frame in source.frames])


def assert_driven(path, y=0, **options):
    assert positions(path, **options) == pytest.approx(np.column_stack([DRIVEN, [y] * COUNT]))


def build(path):
    return "map", "build", path, "--out", path.with_name("map"), "--preset", "light", "--force"


@pytest.mark.parametrize(
    ("camera", "poses", "delay"),
    [
        (lambda t: 10 + t % 12, lambda t: 10 + t % 12, 0.3),
        (lambda t: 7, lambda t: 100 + t, 0),
        (lambda t: 0, lambda t: 100 + t, 0),
        (lambda t: 100 + t, lambda t: 7, 0),
        (lambda t: 5000 + t, lambda t: 100 + t, 0),
        (lambda t: 100 + t % 20, lambda t: 100 + t, 0),
        (lambda t: 100 + t, lambda t: 100 + t, 0.8),
        (lambda t: 100 + t, lambda t: 100 + t, 500),
    ],
    ids=[
        "both start again",
        "camera stuck",
        "camera at zero",
        "odometry stuck",
        "own clock",
        "camera jumps back",
        "late images",
        "written afterwards",
    ],
)
def test_faulty_stamps_give_the_right_poses(write, camera, poses, delay):
    assert_driven(write({"/odom": odom(poses)}, camera, delay=delay))


def test_a_few_seconds_may_be_a_delay_or_a_clock_that_is_off(write):
    path = write({"/odom": odom()}, stamp=lambda t: 97 + t)
    assert "stamped 3.0 s earlier" in refusal(*build(path))
    assert_driven(path, clock="arrival")


def test_times_in_a_file_cannot_pair_with_stamps_that_start_again(write, tmp_path):
    (file := tmp_path / "poses.csv").write_text("time,x,y\n10,0,0\n11,1,0\n12,2,0\n")
    path = write({}, stamp=lambda t: 10 + t % 12)
    assert "start again at /cam#12" in refusal(*build(path), "--poses", file)


@pytest.mark.parametrize(
    "topics",
    [
        {"/seen": stream(lambda t: pose_stamped(100 + t, at(40 - t), "camera_link"))},
        {"/apriltag/pose": stream(lambda t: pose_stamped(100 + t, at(40), "map"))},
        {"/robot2/amcl_pose": stream(lambda t: pose_stamped(100 + t, at(t, 9), "map"))},
        {"/robot2/odom": odom(y=9)},
        {"/robot2/tf": [*driving_tf(y=9), (0, tf(100, "map", "odom", at(0)))]},
    ],
    ids=["relative", "marker", "other pose", "other odometry", "other TF"],
)
def test_what_is_not_our_robot_is_left_out(write, topics):
    assert_driven(write({"/robot1/wheels": odom()} | topics, camera="/robot1/cam"))


@pytest.mark.parametrize(
    ("camera", "ours", "theirs"),
    [("/camera/image", "/odom", "/robot2"), ("/fleet/ann/cam", "/fleet/ann/odom", "/fleet/bo")],
)
def test_a_namespace_with_its_own_odometry_is_another_robot(write, camera, ours, theirs):
    pose = stream(lambda t: pose_stamped(100 + t, at(t, 9), "map"))
    topics = {ours: odom(), f"{theirs}/odom": odom(y=9), f"{theirs}/amcl_pose": pose}
    assert_driven(path := write(topics, camera=camera))
    assert f"--pose-topic: {theirs}/amcl_pose" in open_source(path).origin.warning


@pytest.mark.parametrize(
    ("topic", "frame"), [("/dockbot/pose", "campus"), ("/pose", "camera_init")]
)
def test_the_robots_own_pose_may_have_any_name(write, topic, frame):
    assert_driven(write({topic: stream(lambda t: pose_stamped(100 + t, at(t), frame))}))


@pytest.mark.parametrize(
    "stamp",
    [lambda t: 101.5 + t, lambda t: 100, lambda t: WALL_CLOCK + t],
    ids=["ahead", "stuck", "wall"],
)
def test_a_localiser_may_date_its_correction_otherwise(write, stamp):
    corrections = stream(lambda t: tf(stamp(t), "map", "odom", at(0, 5)), rate=4)
    corrections.append((0, tf(stamp(-2), "map", "odom", at(0, 5))))
    assert_driven(write({"/tf": driving_tf() + corrections}), y=5)


def test_the_camera_says_which_base_on_a_shared_tf_is_ours(write):
    fixed = [("map", "odom"), ("map", "b/odom"), ("b/base_link", "cam")]
    topics = {
        "/tf": driving_tf(y=9) + driving_tf("b/", y=2),
        "/tf_static": [(0, tf(0, *link, at(0))) for link in fixed],
    }
    assert_driven(write(topics), y=2)


def test_two_robots_with_the_same_frames_are_refused(write):
    path = write(
        {
            "/tf": driving_tf() + driving_tf(y=9, delay=0.1),
            "/odom": odom(),
            "/tf_static": [(0, tf(0, "map", "odom", at(0)))],
        }
    )
    assert "jumps back and forth" in refusal(*build(path))
    assert_driven(path, pose_topic="/odom")


def test_a_pose_that_does_not_move_as_the_robot_does_is_refused(write):
    path = write({"/odom": odom(), "/pose": stream(lambda t: pose_stamped(100 + t, at(4), "map"))})
    assert "/pose does not move as /odom does" in refusal(*build(path))


@pytest.mark.parametrize("times", [[0], [17], [0, 1], [0, 14]])
def test_a_correction_holds_until_the_next(write, times):
    corrections = [(t, tf(100 + t, "map", "odom", at(0, 5))) for t in times]
    assert_driven(write({"/tf": driving_tf() + corrections}), y=5)


@pytest.mark.parametrize("stuck_from", [0, 20])
def test_stuck_odometry_is_refused_until_the_user_decides(write, stuck_from):
    path = write({"/odom": stream(lambda t: odometry(100 + t, at(min(t, stuck_from))))})
    assert f"from /cam#{stuck_from} on" in refusal(*build(path))
    assert "the pose does not move" in refusal(*build(path), "--every-frame")
    assert "poses: none\nframes: 30 read, 30 kept" in vpr(*build(path), "--no-poses")
    assert f"{1 + stuck_from} kept" in vpr(*build(path), "--trust-poses")


@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_a_zstd_bag_is_unpacked_once_and_needs_no_metadata(write, mode, monkeypatch):
    path, unpackings = write({"/odom": odom()}, mode=mode), []
    unpacker = zstandard.ZstdDecompressor
    monkeypatch.setattr(zstandard, "ZstdDecompressor", lambda: unpackings.append(1) or unpacker())
    assert_driven(path)
    assert len(unpackings) == 1 or mode == CompressionMode.MESSAGE
    (path / "metadata.yaml").unlink()
    for source in (path, *path.iterdir()):
        assert_driven(source)


def test_the_faulty_bags(data, tmp_path):
    def build_real(name):
        source = data / "faults" / "bags" / name
        return "map", "build", source, "--out", tmp_path / name, "--preset", "light"

    for name, start in (("aruco", 0), ("simreset", 0), ("cam_clock", 0), ("tf_once", 100)):
        assert "route: 29.0 m long" in vpr(*build_real(name))
        assert [p.pose[0] - start for p in Map(tmp_path / name).places()] == DRIVEN
    assert "the pose does not move" in refusal(*build_real("stuck_odom"))
    assert "60 read, 16 kept, 44 dropped" in vpr(*build_real("frozen"))
