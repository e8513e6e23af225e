"""It keeps running."""

import array
import signal
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from robot import Robot, header, localizing, odometry, raw, running
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from vpr_ros.common import images
from vpr_ros.common.geometry import Pose
from vpr_ros.nodes import graph, processes
from vpr_ros.nodes.conversions import image_message
from vpr_ros.sources.messages import from_time

pytestmark = pytest.mark.usefixtures("dds")


def complete(match):
    return match.techniques == ["sce", "hog"] and match.reranked


def test_a_robot_that_boots_standing_still_or_is_carried_finds_its_place(street_map, street):
    with localizing(street_map) as robot:
        wheels = robot.advertise(Odometry, "odom")
        for place in (8, 30):
            view = street.view(1.5 * place, 0.2)
            robot.matches.clear()
            for _ in range(60):
                wheels.publish(odometry(robot.seconds, Pose.planar(0, 0, 0)))
                robot.send(view)
                robot.idle(0.05)
            assert abs(robot.matches[-1].place - place) <= 1 and robot.matches[-1].accepted
            assert len(robot.matches) <= 8, "one place must not flood the history"


def test_nodes_start_late_hang_die_and_rejoin(street_map, day_images):
    specs = {
        s.name: s
        for s in graph.localize(
            {"map": str(street_map), "every_frame": True, "deadline": 1, "startup": 1}
        )
    }
    late, image = ("descriptor_sce", "rerank"), day_images[9]
    with running([spec for name, spec in reversed(specs.items()) if name not in late]) as robot:

        def start(name):
            robot.processes[name] = subprocess.Popen(processes.command(specs[name]))

        assert robot.show_until(image, lambda match: match.place == 9).techniques == ["hog"]
        for name in late:
            start(name)
        robot.show_until(image, complete)
        for name in ("descriptor_sce", "rerank", "descriptor_hog"):
            robot.processes[name].send_signal(signal.SIGSTOP)
            match = robot.show(image)
            assert match.place == 9 and not complete(match)
            begun = time.monotonic()
            assert robot.show(image).place == 9 and time.monotonic() - begun < 1, (
                "nobody waits twice"
            )
            robot.wait(lambda: "left out" in robot.health["/music"].get("message", ""))
            robot.processes[name].send_signal(signal.SIGCONT)
            robot.show_until(image, complete)
        for name in ("descriptor_sce", "rerank", "music", "keyframe"):
            robot.processes[name].kill()
            robot.processes.pop(name).wait()
            if name in late:
                assert robot.show(image).place == 9
            start(name)
            robot.matches.clear()
            robot.wait(
                lambda: (
                    (robot.send(image), robot.idle(0.2))
                    and robot.matches
                    and complete(robot.matches[-1])
                )
            )


def test_bad_frames_odd_stamps_and_other_encodings_do_not_stall(light_map, day_images):
    with localizing(light_map) as robot:
        robot.show(day_images[0])
        for bad in (
            raw(np.zeros((4, 4), np.uint16), "16UC1", 1),
            raw(np.zeros((4, 4), np.uint8), "rgb8", 1),
        ):
            robot.send(bad)
            robot.idle(0.3)
        assert [robot.show(day_images[i], seconds=0).place for i in (1, 2, 3)] == [1, 2, 3]
        assert [robot.show(day_images[i], seconds=500).place for i in (4, 5)] == [4, 5]
        assert robot.show(raw(day_images[6][..., ::-1], "rgb8", 501)).place == 6
        assert (
            robot.show(raw(images.grey(day_images[7]).astype(np.uint16) << 4, "mono16", 502)).place
            == 7
        )
        assert robot.show(0 * day_images[0], seconds=503).place == -1
        robot.wait(lambda: robot.health["/keyframe"].get("bad_frames") == "2")
        robot.wait(
            lambda: {"device", "rate_hz", "latency_ms"} <= robot.health["/descriptor_hog"].keys()
        )


@pytest.mark.parametrize("compressed", [False, True])
def test_a_fast_best_effort_1080p_camera_is_dropped_not_queued(street_map, day_images, compressed):
    large = [cv2.resize(image, (1920, 1080)) for image in day_images[:8]]
    frames = [
        CompressedImage(format="jpeg", data=array.array("B", images.encode_jpeg(i)))
        if compressed
        else image_message(i, header(0))
        for i in large
    ]
    with localizing(street_map, image_topic="camera/image_raw", deadline=1) as robot:
        topic = "camera/image_raw" + "/compressed" * compressed
        camera = robot.advertise(type(frames[0]), topic, qos_profile_sensor_data)
        for index in range(120):
            if index == 60:  # for a while the graph is far slower than the camera
                robot.processes["descriptor_sce"].send_signal(signal.SIGSTOP)
            if index == 75:
                robot.processes["descriptor_sce"].send_signal(signal.SIGCONT)
            frames[index % 8].header = header(index + 1)
            camera.publish(frames[index % 8])
            robot.idle(1 / 30)
        robot.wait(lambda: int(robot.health["/keyframe"]["dropped"]) > 0)
    seen = np.array([from_time(match.header.stamp) // 10**9 for match in robot.matches])
    assert len(seen) > 20 and seen[-1] > 110 and ((seen > 61) & (seen < 74)).sum() <= 2


@pytest.mark.parametrize(
    ("map", "frames"),
    [("light_map", 10_000), pytest.param("street_map", 2500, marks=pytest.mark.slow)],
)
def test_memory_is_flat(map, frames, day_images, request):
    def resident(process):
        return 4096 * int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])

    small = [images.resize(image, (160, 120)) for image in day_images]
    with localizing(request.getfixturevalue(map), every_frame=True) as robot:
        sizes = []
        for index in range(frames):
            match = robot.show(small[index % len(small)])
            sizes.append([resident(process) for process in robot.processes.values()])
    # Medians, since a node returns its free memory now and then, and needs it again a frame later.
    early, late = sizes[frames // 5 - 50 : frames // 5], sizes[-50:]
    growth = np.median(late, axis=0) - np.median(early, axis=0)
    print(growth)
    assert growth.max() < 5e6 and match.reranked == (map == "street_map")


def test_a_silent_camera_gets_its_likely_cause(light_map, capfd):
    with localizing(light_map, image_topic="camera/image") as robot:
        robot.create_publisher(Image, "camera/image_raw", 1)
        robot.wait(lambda: "no publisher" in robot.health["/keyframe"].get("message", ""))
        assert "/camera/image_raw" in robot.health["/keyframe"]["message"]
        robot.create_publisher(String, "camera/image", 1)
        robot.wait(
            lambda: "its type is std_msgs/msg/String" in robot.health["/keyframe"]["message"]
        )
    assert "similar image topics: /camera/image_raw" in capfd.readouterr().err


def test_scores_from_another_map_are_refused(light_map, street_map, day_images):
    specs = graph.localize(
        {"map": str(light_map), "without": "descriptor_hog", "deadline": 1, "startup": 90}
    )
    with running(
        specs + graph.localize({"map": str(street_map), "only": "descriptor_hog"})
    ) as robot:
        robot.show_until(
            day_images[3], lambda _: robot.health["/music"].get("refused_scores", "0") != "0"
        )
        assert robot.show(day_images[4]).place == -1


def test_two_namespaces_do_not_interfere(light_map, day_images):
    specs = [
        graph.localize({"map": str(light_map), "namespace": name, "startup": 90})
        for name in ("a", "b")
    ]
    with processes.started(specs[0]) as a, processes.started(specs[1]) as b:
        first, second = Robot("a", a), Robot("b", b)
        places = [
            (first.show(day_images[i]).place, second.show(day_images[30 - i]).place)
            for i in range(6)
        ]
        first.idle(0.3)
    assert places == [(i, 30 - i) for i in range(6)] and not first.matches
