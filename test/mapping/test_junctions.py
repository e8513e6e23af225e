"""A real office floor, mapped edge by edge."""

import math

import numpy as np
import pytest

from support import linked, vpr
from vpr_ros.common import images
from vpr_ros.common.geometry import Pose
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions

RING = ["0-1", "1-2", "2-3", "3-4", "4-5", "5-6", "6-0"]


def query(file, seed):
    """Turned and shifted a little, as on another pass."""
    return Frame(
        file.parent.name,
        images.random_view(read_image(file), np.random.default_rng(seed), 0.15).view,
    )


@pytest.fixture(scope="module")
def floor(data, tmp_path_factory):
    edges, path = data / "office_floor" / "edges", tmp_path_factory.mktemp("floor") / "map"
    vpr("map", "build", edges / "2-3", "--out", path)
    for name in ("5-6", "0-1", "3-4", "6-0", "1-2", "4-5"):
        extend_map(path, open_source(edges / name))
    return path


def test_the_track_holds_through_the_nodes_and_round_the_ring(data, floor):
    files = [f for name in RING for f in image_files(data / "office_floor" / "edges" / name)]
    files += files[4:12]  # the last edge ends there
    map, frames = Map(floor), [query(file, seed) for seed, file in enumerate(files)]
    matches = [match for _, match in Localizer(map, compute=Compute(threads=1)).run(frames)]
    lost = {
        file.parts[-2:] for file, m in zip(files[3:], matches[3:], strict=True) if not m.tracking
    }
    # At these two nodes the robot has turned on the spot between the recordings.
    assert lost <= {("3-4", "0000.jpg"), ("4-5", "0000.jpg")}
    assert np.mean([match.accepted for match in matches]) > 0.97
    names = {recording.id: recording.name for recording in map.database.recordings()}
    same = [
        names[map.place(m.place).recording] == f.name for f, m in zip(frames, matches, strict=True)
    ]
    assert np.mean(same) > 0.95


def test_with_the_reverse_edge_as_a_rear_camera_the_way_back_is_found(data, tmp_path):
    edges = data / "office_floor" / "edges"
    out, back = image_files(edges / "3-4")[:21], image_files(edges / "4-3")
    (poses := tmp_path / "poses.csv").write_text("".join(f"{x},0\n" for x in range(21)))
    cameras = {"other_cameras": str(linked(back[::-1], tmp_path / "rear")), "poses": str(poses)}
    options = SourceOptions(mounting="0 0 0 0 0 0; 0 0 0 0 0 3.1416", **cameras)
    map = build_map(open_source(linked(out, tmp_path / "front"), options), tmp_path / "map")
    localizer = Localizer(map)
    matches = [localizer.localize(query(file, seed).load()) for seed, file in enumerate(back)]
    assert np.mean([match.accepted for match in matches]) > 0.9
    for x, match in zip(range(20, -1, -1), matches, strict=True):
        assert not match.accepted or match.estimate.pose.travel(Pose.planar(x, 0, math.pi)) < 1.5
