"""The launch files, under the real `ros2 launch`."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec

import pytest
from robot import Robot

from vpr_ros.maps.database import Database

pytestmark = [
    pytest.mark.skipif(
        not (find_spec("launch_ros") and shutil.which("ros2")),
        reason="ros2 launch is not installed",
    ),
    pytest.mark.usefixtures("dds"),
]


@contextmanager
def launched(log, *arguments):
    with log.open("w") as stream:
        command, env = (
            ["ros2", "launch", "vpr_ros", *arguments],
            os.environ | {"PYTHONUNBUFFERED": "1"},
        )
        process = subprocess.Popen(
            command, stdout=stream, stderr=stream, env=env, start_new_session=True
        )
        try:
            yield Robot("left", {"launch": process})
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
    with launched(log := tmp_path / "log", "localize.launch.py", *arguments) as robot:
        match = robot.show_until(day_images[4], lambda match: match.reranked)
        assert (match.place, len(match.candidates)) == (4, 7) and match.candidate_scores[0] < 2
        os.kill(int(re.search(r"\[rerank-\d\].*pid \[(\d+)", log.read_text())[1]), signal.SIGKILL)
        assert not robot.show(day_images[5]).reranked
        robot.show_until(day_images[6], lambda match: match.reranked)


def test_record_stores_keyframes(day_images, tmp_path):
    arguments = f"map:={tmp_path / 'map'}", "namespace:=left", "preset:=light"
    with launched(tmp_path / "log", "record.launch.py", *arguments) as robot:
        robot.send(day_images[0])
        robot.wait(lambda: robot.health["/left/recorder"].get("keyframes") == "1")
    assert len(Database(tmp_path / "map")) == 1


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("map:=/no/map", "no map at"),
        ("deadline:=-1", "deadline ="),
        ("technique_config:=/no.yaml", "/no.yaml"),
    ],
)
def test_a_mistake_ends_the_launch(light_map, argument, cause):
    command = ["ros2", "launch", "vpr_ros", "localize.launch.py", f"map:={light_map}", argument]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    output = done.stdout + done.stderr
    assert done.returncode and cause in output and "Traceback" not in output
