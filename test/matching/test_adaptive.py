"""The adaptive matcher on made-up scores, where the truth is known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import agreeing, step
from vpr_ros.matching.adaptive import calibration
from vpr_ros.matching.adaptive.belief import SPEEDS, Belief
from vpr_ros.matching.adaptive.evidence import Evidence
from vpr_ros.matching.adaptive.features import Features
from vpr_ros.matching.adaptive.matcher import Adaptive, _warn_of_small_map
from vpr_ros.matching.adaptive.motion_model import KIDNAP, MotionModel
from vpr_ros.matching.adaptive.odometry import OdometryScale
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.published.single import Single
from vpr_ros.matching.route import Route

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
        decisions.append(step(matcher, scores, travel))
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


def test_a_track_that_stays_at_one_place_while_the_view_goes_on_is_not_accepted():
    """As where the robot leaves the map, and its last place still scores best."""
    result = drive([*range(20, 50), *[50] * 30])
    assert result["accepted"][25:30].all() and result["accepted"][35:].mean() < 0.2


def test_staring_at_one_view_proves_nothing():
    scores = np.random.default_rng(0).standard_normal(PLACES).astype(np.float32)
    matcher = Adaptive(ROUTE, ["t"], MatchSettings())
    assert max(step(matcher, {"t": scores}).confidence for _ in range(100)) < 0.3


def test_drives_on_through_blank_frames():
    matcher = Adaptive(ROUTE, ["t"], MatchSettings())
    scores = np.random.default_rng(0).standard_normal((40, PLACES)) + 8 * np.eye(40, PLACES, k=50)
    decisions = [step(matcher, {} if i in (30, 31) else {"t": row}) for i, row in enumerate(scores)]
    assert [d.place for d in decisions[29:33]] == [79, -1, -1, 82]
    assert decisions[31].tracking and not decisions[31].accepted and decisions[32].accepted


def test_a_failing_technique_does_not_drag_the_others_down():
    positions = np.arange(20, 280)
    alone, together = drive(positions, [3]), drive(positions, [3, 0, 0])
    recalls = [np.mean(np.abs(r["place"] - positions) <= 2) for r in (alone, together)]
    assert recalls[1] >= recalls[0] - 0.03
    assert np.mean(together["technique"][30:] == "t0") > 0.9


def test_odometry_sharpens_weak_evidence():
    positions, route = np.arange(0, 300, 2), replace(ROUTE, spacing=0.5)
    without, guided = (drive(positions, [1.6], route, travel) for travel in (None, 1.0))
    assert np.mean(np.abs(guided["place"] - positions) <= 2) > np.mean(
        np.abs(without["place"] - positions) <= 2
    )


def test_two_entries_for_one_location_are_not_rivals():
    revisits = np.full((PLACES, 3), -1)
    revisits[:, 0] = (np.arange(PLACES) + 150) % PLACES
    result = drive(np.arange(10, 100), route=replace(ROUTE, revisits=revisits), copies=(0, 150))
    assert result["accepted"][10:].mean() > 0.9


def test_an_unordered_map_gets_the_answers_of_single():
    route = replace(ROUTE, leads_on=np.zeros(PLACES, bool))
    positions = np.random.default_rng(1).integers(PLACES, size=50)
    ours, single = (drive(positions, [3, 2], route, kind=kind) for kind in (Adaptive, Single))
    assert (ours["place"] == single["place"]).all()


@given(st.integers(0, 1000))
def test_prediction_equals_a_dense_filter_and_stops_at_the_end_of_a_recording(seed):
    rng = np.random.default_rng(seed)
    leads_on = np.append(rng.random(19) < 0.8, False)
    model = MotionModel(replace(Route.straight(20), leads_on=leads_on))
    mass = rng.dirichlet(np.ones(20 * len(SPEEDS))).reshape(20, -1)
    expected, turned = np.zeros_like(mass), mass @ model.speed_transition * (1 - KIDNAP)
    for start, end in np.ndindex(20, 20):
        if abs(end - start) <= 4 and leads_on[min(start, end) : max(start, end)].all():
            expected[end] += turned[start] * model.step_given_speed[:, end - start + 4]
    belief = model.predict(Belief(np.arange(20), mass, 0.0))
    assert belief.mass == pytest.approx(expected)
    assert belief.mass.sum() + belief.off_map + 20 * belief.uniform == pytest.approx(1)


def test_the_consensus_tells_look_alikes_apart():
    """Two stretches score the same, and only NCGM knows the right one."""
    rng = np.random.default_rng(0)
    for offset in (0, 150):
        matcher = Adaptive(ROUTE, ["t"], MatchSettings())
        for position in range(20, 40):
            scores = rng.standard_normal(PLACES).astype(np.float32)
            scores[[position, position + 150]] += 7
            candidates = matcher.propose({"t": scores})
            decision = matcher.decide(
                agreeing(np.where(candidates == position + offset, 0.2, 0.01))
            )
        assert decision.place == 39 + offset and decision.accepted


def test_a_poor_consensus_is_not_accepted_however_well_the_scores_fit():
    rng, matcher = np.random.default_rng(0), Adaptive(ROUTE, ["t"], MatchSettings())
    for position in range(20, 60):
        scores = rng.standard_normal(PLACES).astype(np.float32)
        scores[position] += 7
        candidates = matcher.propose({"t": scores})
        assert not matcher.decide(agreeing(rng.uniform(0, 0.004, len(candidates)))).accepted


def test_calibration_json_labels_a_weight_for_each_feature():
    for regressions in calibration.REGRESSIONS.values():
        for group, features in Features.__annotations__.items():
            assert [*regressions[group]] == [*features._fields, "intercept"]
            assert min(regressions[group][name] for name in features._fields) >= 0


def test_a_waypoint_that_scores_well_against_everything_ceases_to_count():
    rng, evidence = np.random.default_rng(0), Evidence(ROUTE, ["t"])
    for position in range(20, 120):
        scores = rng.standard_normal(PLACES).astype(np.float32)
        scores[[position, 250]] += 6
        evidence.observe({"t": scores})
        evidence.fuse(expected=np.array([position]))
        evidence.learn(position, probability=1.0)
    assert evidence.fused[250] < evidence.fused[119] / 2


def test_it_takes_two_frames_to_put_a_tracked_robot_elsewhere():
    result = drive([*range(20, 50), 200, 201], peaks=[40])
    assert list(result["place"][30:]) == [200, 201]
    assert list(result["accepted"][29:]) == [True, False, True] and not result["tracking"][30]


def test_a_robot_that_is_carried_and_parked_stays_accepted():
    matcher = Adaptive(ROUTE, ["t"], MatchSettings())
    views = np.random.default_rng(0).standard_normal((PLACES, PLACES)) + 40 * np.eye(PLACES)
    accepted = [step(matcher, {"t": views[place]}).accepted for place in [*range(20), *[200] * 6]]
    assert accepted[19:] == [True, False, True, True, True, True, True]


def test_the_track_alone_is_not_accepted():
    for last in range(50, 55):
        result = drive([*range(20, last), np.nan], peaks=[12])
        assert result["accepted"][-2] and not result["accepted"][-1]


def test_the_fourth_blank_frame_loses_the_track():
    matcher = Adaptive(ROUTE, ["t"], MatchSettings())
    scores = np.random.default_rng(0).standard_normal((20, PLACES)) + 9 * np.eye(20, PLACES, k=50)
    assert [step(matcher, {"t": row}) for row in scores][-1].accepted
    assert [matcher.skip().tracking for _ in range(4)] == [True, True, True, False]


def test_the_odometry_scale_is_learned_on_a_map_without_poses():
    scale = OdometryScale(spacing=np.nan)
    for position in range(0, 20, 2):
        scale.add(0.5)
        scale.end_step(position)
    scale.add(0.25)
    assert scale.waypoints() == pytest.approx(1)


def test_a_technique_that_misses_the_track_loses_its_weight():
    rng, evidence = np.random.default_rng(0), Evidence(ROUTE, ["good", "blind"])
    for position in range(20, 60):
        good, blind = rng.standard_normal((2, PLACES)).astype(np.float32)
        good[position] += 4
        evidence.observe({"good": good, "blind": blind})
        evidence.fuse(expected=np.array([position]))
        evidence.learn(position, probability=1.0)
    assert np.corrcoef(evidence.fused, good)[0, 1] > 0.95


def reranked(frames, usual=0.01):
    """Each frame is a consensus for some places. All others get the `usual` one."""
    rng, matcher = np.random.default_rng(0), Adaptive(ROUTE, ["t"], MatchSettings())
    for frame in frames:
        scores = rng.standard_normal(PLACES).astype(np.float32)
        scores[list(frame)] += 5
        candidates = matcher.propose({"t": scores})
        consensus = np.array([frame.get(place, usual) for place in candidates])
        yield matcher.decide(agreeing(consensus)), matcher.assessment


def test_a_rival_that_takes_over_does_not_inherit_the_past_of_the_track():
    tracked = [{place: 0.3} for place in range(20, 40)]
    leaving = [{40: 0.03, 200: 0.08}, {201: 0.08}]
    *_, (before, _), (decision, assessment) = reranked(tracked + leaving)
    assert before.place == 40 and abs(decision.place - 201) <= 1
    assert assessment.prior_near > 0.1 and assessment.history.views == 0


def test_the_same_evidence_counts_for_more_after_matches_at_night_than_after_those_by_day():
    def confidence_after(consensus):
        tracked = [{place: consensus} for place in range(20, 50)]
        doubtful = [{place: 0.05, place - 100 - 7 * (place % 5): 0.04} for place in range(200, 202)]
        *_, (decision, _) = reranked([*tracked, {}, {}, {}, *doubtful])
        assert abs(decision.place - 201) <= 1
        return decision.confidence

    assert confidence_after(0.05) > 0.9 and confidence_after(0.3) < 0.5


def test_a_small_map_without_reranking_says_why_it_accepts_nothing(caplog):
    _warn_of_small_map.cache_clear()
    matcher = Adaptive(Route.straight(2), ["t"], MatchSettings())
    assert not any(step(matcher, {"t": np.array([0.9, 0.1])}).accepted for _ in range(3))
    assert len(caplog.records) == 1 and "re-ranking" in caplog.text
