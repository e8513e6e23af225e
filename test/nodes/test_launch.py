"""The launch files, under the real `ros2 launch`."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import cv2
import pytest
from rclpy.qos import qos_profile_sensor_data
from robot import Robot
from sensor_msgs.msg import Image

from support import ROOT
from vpr_ros.maps.database import Database
from vpr_ros.sources.folder import image_files, read_image

pytestmark = [
    pytest.mark.skipif(
        not (shutil.which("ros2")),
        reason="ros2 launch is not installed",
    ),
    pytest.mark.usefixtures("dds"),
]

PLACES = 60  # of Gardens Point, passed at five a second


@contextmanager
def launched(log, *arguments, namespace="left"):
    """`arguments` follow `ros2 launch`. It runs in the folder of the log."""
    with log.open("w") as stream:
        process = subprocess.Popen(
            ["ros2", "launch", *map(str, arguments)],
            stdout=stream,
            stderr=stream,
            cwd=log.parent,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            start_new_session=True,
            # A shell starts background jobs with Ctrl-C ignored, and launch would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            robot = Robot(namespace, {"launch": process})
            yield robot
        finally:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            process.wait(30)
    assert process.returncode == 0 and "Traceback" not in log.read_text()


def test_localize_takes_its_arguments_and_respawns_a_node(street_map, day_images, tmp_path):
    (params := tmp_path / "p.yaml").write_text(
        "/**/music:\n  ros__parameters: {candidates: 7, matcher: mpf}"
    )
    arguments = (
        f"map:={street_map}",
        "namespace:=left",
        f"params_file:={params}",
        "matcher:=adaptive",
    )
    with launched(log := tmp_path / "log", "vpr_ros", "localize.launch.py", *arguments) as robot:
        match = robot.show_until(day_images[4], lambda match: match.reranked)
        assert (match.place, len(match.candidates)) == (4, 7) and match.candidate_scores[0] < 2
        os.kill(int(re.search(r"\[rerank-\d\].*pid \[(\d+)", log.read_text())[1]), signal.SIGKILL)
        assert not robot.show(day_images[5]).reranked
        robot.show_until(day_images[6], lambda match: match.reranked)


def test_record_stores_keyframes(day_images, tmp_path):
    arguments = f"map:={tmp_path / 'map'}", "namespace:=left", "preset:=light"
    with launched(tmp_path / "log", "vpr_ros", "record.launch.py", *arguments) as robot:
        robot.send(day_images[0])
        robot.wait(lambda: robot.health["/left/recorder"].get("keyframes") == "1")
    assert len(Database(tmp_path / "map")) == 1


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("map:=/no/map", "no map at"),
        ("image_topc:=camera", "did you mean 'image_topic'"),
        ("deadline:=-1", "deadline ="),
        ("technique_config:=/no.yaml", "/no.yaml"),
    ],
)
def test_a_mistake_ends_the_launch(light_map, argument, cause):
    command = ["ros2", "launch", "vpr_ros", "localize.launch.py", f"map:={light_map}", argument]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    output = done.stdout + done.stderr
    assert done.returncode and cause in output and "Traceback" not in output


def readme_command(name):
    """What follows `ros2 launch` in the README, up to a comment."""
    pattern = rf"^ros2 launch (vpr_ros {name}\.launch\.py [^#\n]*)"
    return re.search(pattern, (ROOT / "README.md").read_text(), re.M)[1].split()


NAV2_ARGUMENTS = {
    "map": "/maps/floor.yaml",
    "params_file": "/no/nav2_params.yaml",
    "namespace": "rover",
    "use_sim_time": "true",
}


def bringup(folder, name, arguments):
    """What follows `ros2 launch` to start a Nav2-like bringup that includes our file `name`."""
    (folder / "include.json").write_text(json.dumps([name, arguments]))
    typed = [f"{key}:={value}" for key, value in NAV2_ARGUMENTS.items()]
    return [ROOT / "test" / "nodes" / "bringup" / "robot.launch.py", *typed]


def configurations_after_the_include(log):
    return json.loads(re.search(r"after the include: (.*)", log.read_text())[1])


@pytest.mark.parametrize("included", [False, True], ids=["alone", "in a bringup"])
def test_the_readme_records_gardens_point_and_localises_on_it(
    data, included, tmp_path, monkeypatch
):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")  # for RViz, if it is installed
    namespace, log = "rover" if included else "", tmp_path / "log"

    def command(name):
        typed = readme_command(name)
        arguments = dict(argument.split(":=") for argument in typed[2:])
        return bringup(tmp_path, name, arguments) if included else typed

    def drive(robot, folder):
        files = image_files(data / "gardens_point" / folder)[:PLACES]
        views = [cv2.resize(read_image(file), (640, 480)) for file in files]
        camera = robot.advertise(Image, "/camera/image_raw", qos_profile_sensor_data)
        robot.film(camera, [view for view in views for _ in range(6)])
        robot.idle(1.5)

    with launched(log, *command("record"), namespace=namespace) as robot:
        drive(robot, "day_left")
        assert f"/{namespace}/recorder".replace("//", "/") in robot.health
    with launched(log, *command("localize"), namespace=namespace) as robot:
        drive(robot, "night_right")
    last_place = len(Database(tmp_path / "site")) - 1
    assert last_place >= 0.8 * PLACES and len(robot.matches) >= 0.8 * PLACES
    assert robot.matches[-1].accepted and robot.matches[-1].place >= last_place - 2
    if included:
        assert configurations_after_the_include(log) == NAV2_ARGUMENTS | {"device": "/dev/ttyUSB0"}


def test_an_include_takes_what_it_is_given_and_the_bringups_ros_settings(
    light_map, day_images, tmp_path
):
    (own := tmp_path / "p.yaml").write_text("/**/music:\n  ros__parameters: {candidates: 7}")
    arguments = {"map": str(light_map), "params_file": str(own), "namespace": "front"}
    arguments |= {"use_sim_time": "false", "image_topc": "camera"}
    command = [*bringup(tmp_path, "localize", arguments), "initialpose:=true"]
    with launched(log := tmp_path / "log", *command, namespace="rover/front") as robot:
        assert len(robot.show(day_images[4]).candidates) == 7
        assert robot.param_get("keyframe", "heartbeat") == 0.5
        assert robot.param_get("music", "use_sim_time") is False
        assert robot.count_subscribers("/wheels") == 1 and not robot.count_publishers("initialpose")
    assert configurations_after_the_include(log).items() >= NAV2_ARGUMENTS.items()
    assert "did you mean 'image_topic'" in log.read_text()
    assert "'initialpose' is not used" in log.read_text()


@pytest.mark.parametrize(
    "mistake",
    [{"map": "/no/map"}, {"map": ""}, {"namespace": "front-cam"}, {"technique_config": "/no.yaml"}],
    ids=str,
)
def test_our_failure_stops_our_nodes_and_not_the_bringup(light_map, mistake, tmp_path):
    arguments = {"map": str(light_map)} | mistake
    command = bringup(tmp_path, "localize", {k: v for k, v in arguments.items() if v})
    with launched(log := tmp_path / "log", *command) as robot:
        robot.wait(lambda: "above says why" in log.read_text())
        robot.idle(3)
        output = log.read_text()
        assert robot.processes["launch"].poll() is None
    started = re.findall(r"\[(\w+)-\d+\]: process started", output)
    ended = re.findall(r"\[(\w+)-\d+\]: process has (?:died|finished)", output)
    assert sorted(started) == sorted([*set(ended), "sleep"])


def test_one_source_can_be_included_for_two_cameras(light_map, day_images, tmp_path):
    command = ROOT / "test" / "nodes" / "bringup" / "two_cameras.launch.py", f"places:={light_map}"
    with launched(tmp_path / "log", *command, namespace="") as front:
        assert front.show(day_images[4]).place == 4
        assert Robot("rear").show(day_images[9]).place == 9


def break_module(name, code, folder, monkeypatch):
    (folder / f"{name}.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@pytest.mark.parametrize("module", ["pydantic", "cv2", "numkong"])
def test_a_node_that_cannot_import_is_not_respawned(light_map, module, tmp_path, monkeypatch):
    break_module(module, f"raise ModuleNotFoundError('no {module}')", tmp_path, monkeypatch)
    command = ["ros2", "launch", "vpr_ros", "localize.launch.py", f"map:={light_map}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    output = done.stdout + done.stderr
    assert done.returncode and "Traceback" not in output
    assert re.search(rf"no {module}.*run `make setup`", output)


def test_a_node_that_keeps_crashing_is_given_up(light_map, tmp_path, monkeypatch):
    break_module("numkong", "import os; os._exit(139)", tmp_path, monkeypatch)
    arguments = "vpr_ros", "localize.launch.py", f"map:={light_map}"
    with launched(log := tmp_path / "log", *arguments) as robot:
        robot.wait(lambda: "descriptor_hog keeps crashing" in log.read_text())
        robot.idle(2)
    assert len(re.findall(r"\[descriptor_hog-\d\]: process started", log.read_text())) == 5


def test_a_replay_ends_the_launch(light_map, dusk):
    arguments = f"map:={light_map}", f"bag:={dusk}", "lossless:=true"
    done = subprocess.run(
        ["ros2", "launch", "vpr_ros", "localize.launch.py", *arguments], timeout=90
    )
    assert done.returncode == 0
