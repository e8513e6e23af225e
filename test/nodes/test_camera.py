"""Cameras as they come: best-effort, raw, and with no DDS profile."""

import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest
from rclpy.qos import qos_profile_sensor_data
from robot import Robot, localizing, running
from sensor_msgs.msg import Image

from support import ROOT, VPR
from vpr_ros.nodes import graph
from vpr_ros.nodes.transport import PROFILE_VARIABLES
from vpr_ros.sources.folder import image_files, read_image

pytestmark = pytest.mark.usefixtures("dds")

PLACES, FRAMES_A_PLACE = 50, 6  # five places a second, at 30 Hz
TOPIC = "camera/image_raw"


@pytest.fixture
def night(data):
    files = image_files(data / "gardens_point" / "night_right")[:PLACES]
    return [cv2.resize(read_image(file), (640, 480)) for file in files]


def drive_past(robot, views):
    camera = robot.advertise(Image, TOPIC, qos_profile_sensor_data)
    robot.film(camera, [view for view in views for _ in range(FRAMES_A_PLACE)])
    robot.idle(0.5)


@contextmanager
def one_process(map, image_topic):
    with subprocess.Popen([*VPR, "run", map, "--image-topic", image_topic]) as process:
        try:
            yield Robot(running={"vpr run": process})
        finally:
            process.send_signal(signal.SIGINT)


def recording(map):
    return running(graph.record({"map": str(map), "preset": "light", "image_topic": TOPIC}))


@pytest.mark.parametrize("start", [localizing, one_process])
def test_four_of_five_places_are_matched(start, gardens_map, night):
    with start(gardens_map, image_topic=TOPIC) as robot:
        drive_past(robot, night)
    assert len(robot.matches) >= 0.8 * PLACES
    assert abs(robot.matches[-1].place - PLACES) <= 3 and robot.matches[-1].accepted


def test_four_of_five_places_are_recorded(night, tmp_path):
    with recording(tmp_path / "map") as robot:
        drive_past(robot, night)
        robot.idle(1)
    assert int(robot.health["/recorder"]["keyframes"]) >= 0.8 * PLACES


def profile_with_buffer(size, folder):
    text = (ROOT / "config" / "fastdds_udp.xml").read_text()
    (file := folder / "own.xml").write_text(text.replace("16777216", str(size)))
    return str(file)


@pytest.mark.parametrize("node", ["keyframe", "recorder"])
def test_lost_frames_get_their_share_and_a_remedy(node, light_map, night, tmp_path, monkeypatch):
    for name in PROFILE_VARIABLES:
        monkeypatch.setenv(name, profile_with_buffer(212_992, tmp_path))
    started = recording(tmp_path / "map") if node == "recorder" else None
    with started or localizing(light_map, image_topic=TOPIC) as robot:
        drive_past(robot, [cv2.resize(view, (1920, 1080)) for view in night[:15]])
    health = robot.health[f"/{node}"]
    assert int(health["lost_percent"]) > 10
    assert health["message"].startswith(f"{health['lost_percent']}% of the frames on /{TOPIC}")
    assert "net.core.rmem_max" in health["message"] and "your DDS profile" in health["message"]


def largest_receive_buffer(process):
    """Of its UDP sockets, in bytes, as the kernel has granted it."""
    table = subprocess.check_output(["ss", "-uampHO"], text=True)
    own = [line for line in table.splitlines() if f"pid={process.pid}," in line]
    return max(int(line.partition(",rb")[2].partition(",")[0]) for line in own)


@pytest.mark.skipif(not shutil.which("ss"), reason="this needs iproute2")
@pytest.mark.parametrize("name", [None, *PROFILE_VARIABLES])
def test_a_profile_of_the_users_own_wins(name, tmp_path, monkeypatch):
    if name:
        monkeypatch.setenv(name, str(ROOT / "config" / "fastdds.xml"))
    with recording(tmp_path / "map") as robot:
        robot.wait(lambda: robot.health["/recorder"])
        granted = largest_receive_buffer(robot.processes["recorder"])
    stock = int(Path("/proc/sys/net/core/rmem_default").read_text())
    assert (granted == stock) if name else (granted > stock)
