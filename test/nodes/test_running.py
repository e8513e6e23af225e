"""State, parameters and warnings while the graph runs."""

import subprocess

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from robot import Robot, localizing, odometry, raw, running
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from support import PLACES, ROOT, STEP
from vpr_ros.common.geometry import Pose
from vpr_ros.mapping.build import build_map
from vpr_ros.msg import Keyframe
from vpr_ros.nodes import graph, processes
from vpr_ros.srv import SwitchMap
from vpr_ros.techniques.registry import recipe

pytestmark = pytest.mark.usefixtures("dds")


def state(robot):
    return robot.health["/music"].get("state")


def test_the_state_is_lost_while_the_camera_is_dead(light_map, day_images):
    with localizing(light_map) as robot:
        markers = robot.listen(MarkerArray, "vpr/markers")
        robot.show_until(day_images[5], lambda _: state(robot) == "tracking" and markers)
        robot.wait(lambda: state(robot) == "lost", seconds=6)
        assert "the camera" in robot.health["/music"]["message"]
        assert {marker.lifetime.sec for marker in markers[-1].markers} <= {2, 3}
        robot.show_until(day_images[5], lambda _: state(robot) == "tracking")
        assert robot.health["/music"]["message"] == "ok"


def test_a_long_heartbeat_is_not_taken_for_a_dead_camera(light_map, day_images):
    with localizing(light_map, heartbeat=60) as robot:
        assert [robot.show(image) for image in day_images[:6]][-1].accepted
        robot.film(robot.camera, [day_images[5]] * 50, rate=10)
        assert state(robot) == "tracking" and not robot.matches


def test_a_respawned_music_node_keeps_the_switched_map_and_the_pause(street, light_map, tmp_path):
    backwards = street.drive(STEP * np.arange(PLACES)[::-1])
    other = build_map(backwards, tmp_path / "other", recipe("light"))
    specs = graph.localize({"map": str(light_map), "maps_folder": str(tmp_path), "deadline": 1})
    view = street.view(10 * STEP)
    with running(specs) as robot:
        assert robot.show(view).place == 10
        assert robot.call(SwitchMap, "vpr/switch_map", name="other").success
        assert robot.call(Trigger, "vpr/pause").success
        robot.wait(lambda: state(robot) == "paused")

        robot.processes["music"].kill()
        robot.processes.pop("music").wait()
        robot.idle(0.2)
        robot.health.clear()
        robot.matches.clear()
        (music,) = (spec for spec in specs if spec.name == "music")
        robot.processes["music"] = subprocess.Popen(processes.command(music))
        robot.wait(lambda: state(robot) not in (None, "starting"))
        robot.film(robot.camera, [view] * 15, rate=10)
        assert state(robot) == "paused" and not robot.matches

        assert robot.call(Trigger, "vpr/resume").success
        robot.film(robot.camera, [view] * 30, rate=10)
    assert {(match.map_id, match.place) for match in robot.matches} == {(other.id, PLACES - 11)}


def test_one_warning_does_not_hide_another(light_map, day_images, capfd):
    with localizing(light_map) as robot:
        robot.show(day_images[0])
        for size in range(2, 6):
            for encoding in ("16UC1", "rgb8"):
                robot.send(raw(np.zeros((size, size), np.uint8), encoding, 1))
                robot.idle(0.1)
    log = capfd.readouterr().err
    assert log.count("is a depth image") == 1 and log.count("the data is too short") == 1


def test_parameters_follow_ros2_param_set(street_map, day_images):
    with localizing(street_map) as robot:
        assert robot.show(day_images[3]).reranked
        for name, value in {"candidates": 4, "rerank": False, "deadline": 5}.items():
            assert robot.param_set("music", name, value).successful
        match = robot.show(day_images[4])
        assert len(match.candidates) == 4 and not match.reranked
        assert robot.param_set("music", "rerank", True).successful
        assert robot.show(day_images[5]).reranked

        for heartbeat, counts in ((60, range(2)), (0.2, range(5, 12))):
            assert robot.param_set("keyframe", "heartbeat", heartbeat).successful
            robot.matches.clear()
            robot.film(robot.camera, [day_images[5]] * 40, rate=20)
            assert len(robot.matches) in counts

        assert robot.param_set("music", "initialpose", True).successful
        seeds = robot.listen(PoseWithCovarianceStamped, "initialpose")
        robot.show_until(day_images[5], lambda _: seeds)
        assert robot.param_set("music", "initialpose", False).successful
        robot.wait(lambda: not robot.count_publishers("initialpose"))

        for node, name, value in [
            ("keyframe", "heartbeat", 0.0),
            ("keyframe", "heartbeat", "soon"),
            ("keyframe", "min_turn", True),
            ("music", "candidates", 0),
            ("music", "matcher", "single"),
        ]:
            before = robot.param_get(node, name)
            result = robot.param_set(node, name, value)
            assert not result.successful and name in result.reason
            assert robot.param_get(node, name) == before


ROBOT_WIDE = """
/**:
  ros__parameters:
    robot_name: rover
    base_frame_id: base_footprint
    device: /dev/ttyUSB0
    map: /maps/floor.yaml
    footprint: [0.3, 0.2]
    plugins: []
    limits: {speed: 1.5}
    candidates: 7
amcl:
  ros__parameters: {candidates: many}
"""


def test_a_block_for_all_nodes_with_keys_of_its_own_ends_no_node(light_map, day_images, tmp_path):
    (file := tmp_path / "robot.yaml").write_text(ROBOT_WIDE)
    specs = graph.localize({"map": str(light_map), "params_file": str(file), "startup": 90})
    with processes.started(specs, "-p", "autostart:=true") as started:
        match = Robot(running=started).show(day_images[4])
    assert (match.place, len(match.candidates)) == (4, 7)


def test_an_edited_copy_of_the_parameter_file_takes_effect(light_map, day_images, tmp_path):
    text = (ROOT / "config" / "parameters.yaml").read_text()
    (file := tmp_path / "p.yaml").write_text(text.replace("candidates: 100", "candidates: 6"))
    with localizing(light_map, params_file=str(file), namespace="rover") as robot:
        assert len(robot.show(day_images[4]).candidates) == 6


@pytest.mark.parametrize("setting", ["candidates: many", "candidats: 7"])
def test_a_mistake_in_a_block_for_our_node_ends_it(light_map, setting, tmp_path):
    (file := tmp_path / "p.yaml").write_text(f"/**/music:\n  ros__parameters: {{{setting}}}")
    (music,) = graph.localize({"map": str(light_map), "params_file": str(file), "only": "music"})
    done = subprocess.run(processes.command(music), capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "candidates" in done.stderr


@pytest.mark.parametrize("lead", [0.4, -0.05], ids=["camera is late", "odometry is late"])
def test_odometry_is_taken_at_the_stamp_of_the_image(light_map, day_images, lead):
    """The robot accelerates, so the travel between two images depends on when it is read."""
    with localizing(light_map, every_frame=True) as robot:
        wheels = robot.advertise(Odometry, "odom")
        keyframes = robot.listen(Keyframe, "vpr/keyframe")
        robot.wait(robot.camera.get_subscription_count)

        def report(*times):
            for time in times:
                wheels.publish(odometry(100 + time, Pose.planar(time**2, 0, 0)))

        for second in range(1, 5):
            times = second + np.arange(-0.45, 0.5, 0.1)
            report(*times[times < second + lead + 0.01])
            robot.idle(0.1)
            robot.send(day_images[second], seconds=100 + second)
            robot.idle(0.03)
            report(*times[times >= second + lead + 0.01])
            robot.next_match()
        robot.idle(0.2)
    assert [keyframe.travel for keyframe in keyframes[1:]] == pytest.approx([3, 5, 7], abs=0.001)


def test_a_parked_robot_keeps_its_match_and_notices_when_it_moves(light_map, day_images):
    noise = np.random.default_rng(0).integers(0, 4, (60, *day_images[0].shape), np.uint8)
    with localizing(light_map, heartbeat=0.2) as robot:
        sent = robot.listen(Image, "vpr/keyframe/image")
        robot.wait(robot.camera.get_subscription_count)
        robot.film(robot.camera, [day_images[5].clip(0, 250) + each for each in noise], rate=15)
        assert len(sent) > len({bytes(image.data) for image in sent}) > 1
        assert {match.place for match in robot.matches} == {5}
        assert robot.show(day_images[6]).place == 6
