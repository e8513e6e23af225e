"""Bags and videos."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support import PLACES, STEP, localize, refusal, vpr
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.maps.map import Map
from vpr_ros.sources.export import write_bag
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import Gate, SourceOptions, Spacing


def pictures(path, topic=""):
    return [
        f.load() for f in open_source(path, SourceOptions(topic=topic, every_frame=True)).frames
    ]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_bag_holds_the_images_and_poses_of_its_folder(storage, day, poses, light_map, tmp_path):
    bag, map = tmp_path / "bag", tmp_path / "map"
    vpr("bag", day, "--poses", poses, "--out", bag, "--storage", storage)
    vpr("map", "build", bag, "--out", map, "--preset", "light")
    assert [(p.frame_id, p.pose[0]) for p in Map(map).places()] == [
        ("map", STEP * i) for i in range(PLACES)
    ]
    ours, theirs = (localize(light_map, s, tmp_path / "r.csv", "--every-frame") for s in (bag, day))
    assert np.array_equal(ours["score"], theirs["score"])
    assert "exists already" in refusal("bag", day, "--out", bag)

    (file,) = (f for f in bag.iterdir() if f.suffix != ".yaml")
    (bag / "metadata.yaml").unlink()
    assert len(pictures(file)) == PLACES
    file.write_bytes(file.read_bytes()[:3_000_000])
    assert "ros2 bag reindex" in refusal("localize", light_map, bag, "--out", tmp_path / "r.csv")


def test_real_bags_of_both_generations(data):
    codecs, topic = data / "bags" / "ros1_ctu_codecs", "/spot/camera/{}/image"
    for camera in ("hand_color", "hand_mono", "frontleft"):
        (raw,) = pictures(codecs / "raw.bag", topic.format(camera))
        (jpeg,) = pictures(codecs / "compressed.bag", topic.format(camera) + "/compressed")
        straight, swapped = (np.abs(raw.astype(int) - jpeg[..., ::s]).mean() for s in (1, -1))
        assert straight < 8 and straight <= swapped  # the two are successive frames
    assert pictures(data / "bags/ros1_fiducials/aruco_images.bag")[0].shape == (960, 1280, 3)
    assert len(pictures(data / "bags/ros2_ait_sqlite3/images.bag")) == 3


@pytest.mark.parametrize(
    ("bag", "topic", "cause"),
    [
        ("ros1_ctu_codecs/raw.bag", "", "several image topics.*hand_color"),
        ("ros1_ctu_codecs/raw.bag", "/spot/camera/hand_colour/image", "did you mean"),
        ("ros1_ctu_codecs/raw.bag", "/spot/depth/frontleft/image", "depth image"),
        ("ros1_ctu_codecs/compressed.bag", "/spot/depth/frontleft/image/compressed", "depth image"),
        ("ros1_ctu_codecs/compressedDepth.bag", "", "depth image"),
        ("ros2_rosbags_rs_stub_images/test_bag_mcap", "/test/sensor_msgs/image", "too short"),
    ],
)
def test_real_bags_are_refused_with_the_cause(data, bag, topic, cause):
    with pytest.raises(VprError, match=cause):
        pictures(data / "bags" / bag, topic)


def test_keyframes_follow_distance_for_a_map_and_any_change_for_localising(day_images, tmp_path):
    still = [
        Frame("", day_images[0].view, (i + 10) * SECOND // 10, Pose.planar(0, 0, 0))
        for i in range(25)
    ]
    driving = [
        replace(f, stamp=f.stamp + 5 * SECOND // 2, pose=Pose.planar(0.2 * i, 0, 0))
        for i, f in enumerate(still[:10])
    ]
    write_bag(Source("", still + driving, frame_id="map"), tmp_path / "bag")
    mapped = open_source(tmp_path / "bag", spacing=Spacing()).frames
    assert [frame.pose.position[0] for frame in mapped] == pytest.approx([0, 0.6, 1.2, 1.8])
    assert [f.stamp // SECOND for f in open_source(tmp_path / "bag", spacing=Gate()).frames] == [
        1,
        2,
        3,
        4,
    ]


def test_a_video_loses_only_its_repeated_frames(day_images, light_map, tmp_path):
    video = cv2.VideoWriter(
        str(file := tmp_path / "drive.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480)
    )
    for image in np.repeat(day_images[:10], 3, axis=0):
        video.write(image)
    video.release()
    assert list(localize(light_map, file, tmp_path / "r.csv")["place"]) == list(range(10))
    assert len(localize(light_map, file, tmp_path / "r.csv", "--every-frame")["place"]) == 30
    shutil.copy(tmp_path / "r.csv", file)
    assert "not a folder of images, a bag or a readable video" in refusal(
        "localize", light_map, file, "--out", "x"
    )
