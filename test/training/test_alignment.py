from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import PLACES, STEP
from vpr_ros.common.geometry import Pose
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.matching.route import Route
from vpr_ros.settings import Compute
from vpr_ros.training.alignment.by_matcher import smoothed
from vpr_ros.training.alignment.passes import align
from vpr_ros.training.examples import Examples
from vpr_ros.training.routes import route_examples

FIRST = STEP * np.arange(26)
SECOND = np.arange(12.3, STEP * (PLACES - 1), 0.8 * STEP)  # later, slower, and further


def aligned(map, driven):
    """Of the waypoints that repeat the first pass: where they are, and where they were put."""
    route, log = Route.of(map), []
    alignment = align(map, route, Compute(threads=1), log.append)
    repeats = alignment.is_repeat
    metres = STEP * (alignment.position[repeats] - route.position[0])
    return driven[route.middle_place[repeats]], metres, " ".join(log)


@pytest.mark.parametrize(
    ("pose_at", "method"),
    [
        (lambda x: Pose.planar(x, 0.4, 0), "their poses"),
        (lambda x: None, "the matcher"),
        (lambda x: Pose.planar(x - SECOND[0], 0.4, 0), "the matcher"),
    ],
    ids=["one frame", "no poses", "two origins"],
)
def test_a_pass_aligns_where_it_overlaps(street, tmp_path, pose_at, method):
    build_map(street.drive(FIRST), tmp_path / "map")
    second = street.drive(SECOND, 0.4, dusk=True)
    frames = [replace(f, pose=pose_at(x)) for f, x in zip(second.frames, SECOND, strict=True)]
    map = extend_map(tmp_path / "map", replace(second, frames=iter(frames)))
    true, found, log = aligned(map, np.append(FIRST, SECOND))
    assert log.endswith(method)
    assert len(true) >= 0.8 * (FIRST[-1] >= SECOND).sum()
    assert np.abs(found - true).max() < (0.01 if method == "their poses" else 1.2 * STEP)


def test_a_second_lap_is_no_other_place(street, tmp_path):
    laps = np.append(FIRST, FIRST + 0.3)
    map = build_map(street.drive(laps), tmp_path / "map")
    true, found, _ = aligned(map, laps)
    assert len(true) >= 20 and found == pytest.approx(true, abs=STEP)

    examples = Examples([route_examples(map.path, [], tmp_path, Compute(), print)])
    assert not examples.augmented.any()
    for anchor in examples.training:
        assert examples.pass_number[anchor] not in examples.pass_number[examples.positives(anchor)]


@given(st.floats(-3, 3), st.sets(st.integers(1, 8)), st.sets(st.integers(1, 8)))
def test_smoothing_restores_a_steady_drive(speed, missed, stray):
    true = 100 + speed * np.arange(50)
    found = true.copy()
    found[[5 * i for i in missed]] = np.nan
    found[[5 * i + 2 for i in stray]] += 40
    assert smoothed(found) == pytest.approx(true)


def test_smoothing_fills_no_long_gap():
    found = np.arange(40.0)
    found[15:25] = np.nan
    assert smoothed(found) == pytest.approx(found, nan_ok=True)
