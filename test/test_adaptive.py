"""The adaptive matcher on made-up scores, where the truth is known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vpr_ros.matching.adaptive import Adaptive
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.belief import SPEEDS, Belief, MotionModel
from vpr_ros.matching.route import Route
from vpr_ros.matching.single import Single
from vpr_ros.matching.tuning import Tuning

PLACES = 300
ROUTE = Route.straight(PLACES)


def drive(positions, peaks=(7,), route=ROUTE, travel=None, copies=(0,), kind=Adaptive):
    """Each technique has a peak of its own height at the position. NaN is off the map."""
    rng, names = np.random.default_rng(0), [f"t{i}" for i in range(len(peaks))]
    matcher, decisions = kind(route, names, MatchSettings()), []
    for position in positions:
        shape = np.nan_to_num(
            sum(np.exp(-0.5 * (np.arange(PLACES) - position - c) ** 2) for c in copies)
        )
        scores = {
            name: (peak * shape + rng.standard_normal(PLACES)).astype(np.float32)
            for name, peak in zip(names, peaks, strict=True)
        }
        decisions.append(matcher.step(scores, travel))
    return {name: np.array([getattr(d, name) for d in decisions]) for name in vars(decisions[0])}


@pytest.mark.parametrize("speed", [-3, -1, -0.5, 0.4, 1, 1.7, 3])
def test_follows_and_reports_any_speed(speed):
    positions = 150 + speed * np.arange(45)
    result = drive(positions)
    assert np.abs(result["place"] - positions)[3:].max() <= 2
    assert np.mean(result["speed"][10:]) == pytest.approx(speed, abs=0.2)
    assert result["accepted"][10:].mean() > 0.8


def test_drops_the_old_place_at_a_jump_and_finds_the_new_one():
    result = drive([*range(20, 50), *range(200, 230)])
    assert result["accepted"][29] and result["tracking"][29]
    assert not (result["accepted"][30:] & (result["place"][30:] < 100)).any()
    assert abs(result["place"][32] - 202) <= 1 and result["accepted"][40]


def test_is_lost_off_the_map():
    result = drive([*range(20, 50), *[np.nan] * 200])
    assert not result["accepted"][31:].any() and not result["tracking"][35:].any()
    assert result["confidence"][35:].mean() < 0.1


def test_staring_at_one_view_proves_nothing():
    scores = np.random.default_rng(0).standard_normal(PLACES).astype(np.float32)
    matcher = Adaptive(ROUTE, ["t"], MatchSettings())
    assert max(matcher.step({"t": scores}).confidence for _ in range(100)) < 0.3


def test_drives_on_through_blank_frames():
    matcher = Adaptive(ROUTE, ["t"], MatchSettings())
    scores = np.random.default_rng(0).standard_normal((40, PLACES)) + 8 * np.eye(40, PLACES, k=50)
    decisions = [matcher.step({} if i in (30, 31) else {"t": row}) for i, row in enumerate(scores)]
    assert [d.place for d in decisions[29:33]] == [79, -1, -1, 82]
    assert decisions[31].tracking and not decisions[31].accepted and decisions[32].accepted


def test_a_failing_technique_does_not_drag_the_others_down():
    positions = np.arange(20, 280)
    alone, together = drive(positions, [3]), drive(positions, [3, 0, 0])
    recalls = [np.mean(np.abs(r["place"] - positions) <= 2) for r in (alone, together)]
    assert recalls[1] >= recalls[0] - 0.03
    assert np.mean(together["technique"][30:] == "t0") > 0.9


def test_odometry_sharpens_weak_evidence():
    positions, route = np.arange(0, 300, 2), replace(ROUTE, spacing=np.array([0.5]))
    without, guided = (drive(positions, [1.6], route, travel) for travel in (None, 1.0))
    assert np.mean(np.abs(guided["place"] - positions) <= 2) > np.mean(
        np.abs(without["place"] - positions) <= 2
    )


def test_two_entries_for_one_spot_are_not_rivals():
    twins = np.full((PLACES, 3), -1)
    twins[:, 0] = (np.arange(PLACES) + 150) % PLACES
    result = drive(np.arange(10, 100), route=replace(ROUTE, twins=twins), copies=(0, 150))
    assert result["accepted"][10:].mean() > 0.9


def test_an_unordered_map_gets_the_answers_of_single():
    route = replace(ROUTE, joined=np.zeros(PLACES, bool))
    positions = np.random.default_rng(1).integers(PLACES, size=50)
    ours, single = (drive(positions, [3, 2], route, kind=kind) for kind in (Adaptive, Single))
    assert (ours["place"] == single["place"]).all()


@given(st.integers(0, 1000))
def test_prediction_equals_a_dense_filter_and_stops_at_the_end_of_a_recording(seed):
    rng = np.random.default_rng(seed)
    joined = np.append(rng.random(19) < 0.8, False)
    model = MotionModel(replace(Route.straight(20), joined=joined), tuning := Tuning())
    mass = rng.dirichlet(np.ones(20 * len(SPEEDS))).reshape(20, -1)
    expected, turned = np.zeros_like(mass), mass @ model.change * (1 - tuning.jump)
    for start, end in np.ndindex(20, 20):
        if abs(end - start) <= 4 and joined[min(start, end) : max(start, end)].all():
            expected[end] += turned[start] * model.steps[:, end - start + 4]
    belief = model.predict(Belief(np.arange(20), mass, 0.0))
    assert belief.mass == pytest.approx(expected)
    assert belief.mass.sum() + belief.lost + 20 * belief.anywhere == pytest.approx(1)
