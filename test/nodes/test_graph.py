"""The nodes as separate processes, over DDS."""

import os
import re
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import torch
from amcl import Amcl
from geometry_msgs.msg import PoseWithCovarianceStamped
from rcl_interfaces.srv import DescribeParameters
from robot import Robot, header, localizing, running
from safetensors.torch import save_file
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from support import PLACES, ROOT, STEP, VPR, localize
from vpr_ros.common.geometry import Pose
from vpr_ros.localizer import Localizer
from vpr_ros.localizer.seeding import DISCOVERY_TIME
from vpr_ros.mapping.build import build_map, mask_map
from vpr_ros.maps.map import Map
from vpr_ros.nodes import graph, processes
from vpr_ros.nodes.conversions import image_message
from vpr_ros.sources.export import write_bag
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.srv import Rerank, SwitchMap
from vpr_ros.techniques.registry import recipe
from vpr_ros.techniques.sce import head_tensors

pytestmark = pytest.mark.usefixtures("dds")


def assert_same(matches, expected):
    assert [match.confidence for match in matches] == pytest.approx(
        list(expected["confidence"]), abs=0.02
    )
    assert [match.place for match in matches] == list(expected["place"])
    assert [match.technique for match in matches] == list(expected["technique"])


def test_gardens_point_gives_the_200_matches_of_the_command(data, gardens_map, tmp_path):
    night = data / "gardens_point" / "night_right"
    with localizing(gardens_map) as robot:
        matches = [robot.show(read_image(file)) for file in image_files(night)]
    assert len(matches) == 200 and all(match.reranked for match in matches)
    assert_same(matches, localize(gardens_map, night, tmp_path / "r.csv"))


@pytest.mark.slow
def test_the_four_techniques_of_the_paper_run_as_nodes(street, tmp_path):
    frames = street.drive(6 * np.arange(5))
    map = build_map(frames, tmp_path / "map", recipe("paper", [], {"calc": {"steps": 10}}))
    with localizing(map.path, matcher="music") as robot:
        matches = [robot.show(frame.load()) for frame in frames.frames]
    assert [match.place for match in matches] == list(range(5))
    assert matches[-1].techniques == ["hog", "cohog", "calc", "netvlad"]


def test_a_lossless_replay_with_odometry_gives_the_matches_of_the_command(
    street, light_map, tmp_path
):
    positions = np.repeat(np.arange(0, 50, 2.2), 2)
    frames = [
        replace(frame, stamp=10**9 + i * 10**8, odometry=Pose.planar(x, 0, 0))
        for i, (frame, x) in enumerate(
            zip(street.drive(positions, 0.3, True).frames, positions, strict=True)
        )
    ]
    write_bag(replace(street.drive([]), frames=frames), bag := tmp_path / "bag")
    expected = localize(light_map, bag, tmp_path / "r.csv")
    with localizing(light_map, bag=str(bag), lossless=True) as robot:
        robot.wait(lambda: robot.processes["player"].poll() is not None)
        robot.wait(lambda: len(robot.matches) >= len(expected["place"]))  # discovery may lag
    assert len(expected["place"]) == len(frames) / 2
    assert_same(robot.matches, expected)


def test_the_graph_masks_frames_as_the_command_does(own_map, dusk, tmp_path):
    masked = np.zeros((120, 160), bool)
    masked[:, :50] = True
    mask_map(own_map, masked)
    with localizing(own_map) as robot:
        matches = [robot.show(read_image(file)) for file in image_files(dusk)]
    assert_same(matches, localize(own_map, dusk, tmp_path / "r.csv"))


def test_vpr_run_is_the_graph_in_one_process(street_map, day_images):
    with subprocess.Popen([*VPR, "run", street_map], stderr=subprocess.PIPE, text=True) as process:
        try:
            robot = Robot(running={"vpr run": process})
            matches = [robot.show(image) for image in day_images[5:10]]
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1] and process.returncode == 0
    assert [match.place for match in matches] == [5, 6, 7, 8, 9] and matches[-1].reranked


def test_the_demo_runs(tmp_path):
    output = subprocess.check_output([*VPR, "demo", "--out", tmp_path], text=True)
    assert "synthetic" in output and float(re.search(r"Accuracy: ([\d.]+)%", output)[1]) >= 90
    assert read_image(tmp_path / "matches.jpg").shape == (990, 1600, 3)


@pytest.mark.parametrize(
    ("node", "arguments", "cause"),
    [
        ("music", ["-p", "candidates:=0"], "candidates = 0"),
        ("music", ["-p", "matcher:=musik"], "matcher = 'musik'"),
        ("keyframe", ["-p", "hartbeat:=2.0"], "did you mean 'heartbeat'"),
        ("keyframe", ["-p", "map:=/no/map"], "no map at /no/map"),
        ("descriptor", ["-p", "technique:=sift"], "unknown technique 'sift'"),
        ("player", ["-p", f"source:={ROOT / 'msg'}"], "no images in"),
    ],
)
def test_a_bad_parameter_is_one_line_and_a_failure(light_map, node, arguments, cause):
    command = processes.command(graph.NodeSpec(node, node, graph.Wiring()))
    done = subprocess.run(
        [*command, "-p", f"map:={light_map}", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and cause in done.stderr


def test_poses_initialpose_and_the_commands(light_map, street, day_images):
    with localizing(light_map, initialpose=True, every_frame=True) as robot:
        poses = robot.listen(PoseWithCovarianceStamped, "vpr/pose")
        initial = robot.listen(PoseWithCovarianceStamped, "initialpose")
        robot.idle(DISCOVERY_TIME)
        noise = np.random.default_rng(0).integers(0, 255, (6, 120, 160, 3), np.uint8)
        matches = [robot.show(image) for image in (*day_images[:8], *noise, *day_images[20:28])]
        robot.idle(0.5)
        accepted = [match for match in matches if match.accepted]
        assert [pose.header.stamp for pose in poses] == [match.header.stamp for match in accepted]
        assert len(initial) == 2 and not matches[13].tracking
        assert poses[-1].header.frame_id == "map" and poses[-1].pose.covariance[0] > 0
        assert poses[-1].pose.pose.position.x == pytest.approx(27 * STEP, abs=0.5)

        fresh = matches[0].confidence
        assert robot.show(day_images[0], seconds=5).confidence == fresh, "time jumped back"
        robot.show(day_images[1])
        assert robot.call(Trigger, "vpr/reset").success
        assert robot.show(day_images[0]).confidence == fresh

        assert robot.call(Trigger, "vpr/pause").success
        robot.send(day_images[1])
        robot.wait(lambda: robot.health["/music"].get("state") == "paused")
        robot.idle(0.5)
        assert not robot.matches and robot.call(Trigger, "vpr/resume").success
        robot.idle(0.5)
        assert robot.show(day_images[2]).place == 2
        assert "maps_folder" in robot.call(SwitchMap, "vpr/switch_map", name="street").message

        (deadline,) = robot.call(
            DescribeParameters, "music/describe_parameters", names=["deadline"]
        ).descriptors
        assert deadline.description and deadline.floating_point_range[0].to_value == 3600


def test_switching_stays_under_the_folder_and_odometry_frames_give_no_initialpose(
    street, light_map, tmp_path
):
    backwards = replace(street.drive(STEP * np.arange(PLACES)[::-1]), frame_id="odom")
    other = build_map(backwards, tmp_path / "other", recipe("light"))
    (tmp_path / "link").symlink_to(light_map)
    arguments = {
        "maps_folder": str(tmp_path),
        "initialpose": True,
        "global_frame": "odom",
        "deadline": 2,
    }
    with localizing(light_map, every_frame=True, **arguments) as robot:
        poses, initial = (
            robot.listen(PoseWithCovarianceStamped, t) for t in ("vpr/pose", "initialpose")
        )
        for name in (str(light_map), os.path.relpath(light_map, tmp_path), "link", "", "absent"):
            assert not robot.call(SwitchMap, "vpr/switch_map", name=name).success
        assert robot.call(SwitchMap, "vpr/switch_map", name="other").success
        match = robot.show_until(street.view(10 * STEP), lambda match: match.accepted)
        assert (match.map_id, match.place) == (other.id, PLACES - 11)
        robot.idle(0.5)
        assert poses[-1].header.frame_id == "odom" and not initial


def test_the_rerank_service_serves_other_clients(street_map, street):
    image = image_message(street.view(12 * STEP, dusk=True), header(1))
    with localizing(street_map, only="rerank") as robot:
        reply = robot.call(Rerank, "vpr/rerank", image=image, explain=2)
        assert reply.success and reply.places[0] == 12 and len(reply.places) == PLACES
        assert (
            list(reply.scores) == sorted(reply.scores, reverse=True)
            and len(reply.correspondences) == 2
        )
        pairs = reply.correspondences[0]
        assert (
            len(pairs.strength) > 20
            and np.median(np.abs(np.subtract(pairs.query_x, pairs.place_x))) < 0.1
        )
        assert list(robot.call(Rerank, "vpr/rerank", image=image, candidates=[30, 12]).places) == [
            12,
            30,
        ]
        for fields, cause in [
            ({"image": image, "candidates": [3, PLACES]}, f"candidate {PLACES}"),
            ({"image": image, "candidates": [-1]}, "candidate -1"),
            ({"image": image, "candidates": [0] * 1001}, "1 to 1000"),
            ({"image": image, "map_id": "other"}, "for the map other"),
            ({"local_features": [1, 2], "candidates": [0]}, "2 local feature values"),
            ({}, "neither an image nor local features"),
        ]:
            reply = robot.call(Rerank, "vpr/rerank", **fields)
            assert not reply.success and cause in reply.message


def test_the_rerank_service_compares_features_of_one_technique(street, street_map, tmp_path):
    """The second technique has other weights in its head, so its features fit only its own."""
    head = Localizer(Map(street_map)).retrievers["sce"].technique
    tensors = head.heads.restored(head_tensors(Map(street_map).arrays("sce/state"))).state_dict()
    tensors |= {"backbone": torch.tensor([*head.weights.encode()]).byte()}
    tensors["projection.weight"] = tensors["projection.weight"].flip(0)
    save_file({name: t.contiguous() for name, t in tensors.items()}, tmp_path / "head.safetensors")
    recipe = {"sce": {}, "other": {"type": "sce", "checkpoint": str(tmp_path / "head.safetensors")}}
    map = build_map(street.drive(STEP * np.arange(6)), tmp_path / "map", recipe)
    fields = {"local_features": map.arrays("other")["local"][3].ravel().tolist(), "candidates": [3]}
    with localizing(map.path, techniques="other", every_frame=True, without="visualizer") as robot:
        assert robot.show(street.view(3 * STEP)).reranked
        for technique, is_alike in (("other", True), ("sce", False)):
            reply = robot.call(Rerank, "vpr/rerank", technique=technique, **fields)
            assert (reply.consensus[0] > 0.5) == is_alike
        assert "set technique" in robot.call(Rerank, "vpr/rerank", **fields).message


def test_the_visualizer_works_only_while_it_is_watched(street_map, day_images):
    with localizing(street_map, every_frame=True) as robot:
        robot.show(day_images[5])
        robot.wait(lambda: "visualizer" in robot.get_node_names())
        assert not any(
            t == "/vpr/match"
            for t, _ in robot.get_subscriber_names_and_types_by_node("visualizer", "/")
        )
        route, markers = (
            robot.listen(MarkerArray, topic) for topic in ("vpr/route", "vpr/markers")
        )
        views = robot.listen(Image, "vpr/view")
        robot.show_until(day_images[5], lambda _: route and markers and views)
    assert [len(m.points) for m in route[0].markers if m.ns == "places"] == [PLACES]
    here, candidates, text = markers[-1].markers
    assert here.pose.position.x == 5 * STEP and here.color.g > here.color.r and candidates.points
    assert text.text.startswith("accepted") and (views[0].width, views[0].encoding) == (800, "bgr8")


def test_the_reference_lists_every_topic_and_service(street_map, day, tmp_path):
    specs = graph.localize(
        {"map": str(street_map), "initialpose": True, "bag": str(day), "startup": 90}
    )
    specs[-1].parameters["readers"] = 2  # of the player: the keyframe node, and this recorder
    specs += graph.record({"map": str(tmp_path / "map"), "min_change": 1})
    table = re.findall(
        r"^\| `(\S+)` \| `(\w+/\w+/\w+)`", (ROOT / "docs" / "reference.md").read_text(), re.M
    )
    documented = {
        ("/" + name.lstrip("/").replace("NAME", technique), kind)
        for name, kind in table
        for technique in ("sce", "hog")
    }
    with running(specs) as robot:
        Amcl(robot, reports=["amcl_pose"])
        robot.wait(lambda: robot.count_subscribers("amcl_pose"))
        robot.advertise(CameraInfo, "camera_info")  # which waits for our subscription
        robot.wait(lambda: robot.matches and len(robot.health) == len(specs))
        live = robot.get_topic_names_and_types() + robot.get_service_names_and_types()
    own = {
        (name, kinds[0])
        for name, kinds in live
        if not kinds[0].startswith(("rcl_", "type_description"))
    }
    assert own == documented
