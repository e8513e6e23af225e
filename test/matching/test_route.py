"""The route as a graph."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from support import agreeing
from vpr_ros.matching.adaptive.belief import SPEEDS, Belief
from vpr_ros.matching.adaptive.matcher import Adaptive
from vpr_ros.matching.adaptive.motion_model import MotionModel
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import GAP, Route, with_pairs


def graph(lengths, pairs):
    route = Route.straight(sum(lengths))
    route.leads_on[np.cumsum(lengths) - 1] = False
    return replace(route, revisits=with_pairs(route.revisits, np.array(pairs)))


@given(st.integers(0, 29), st.integers(0, 29), st.integers(0, 29))
def test_short_distances_are_those_of_dijkstra(first, second, start):
    route = graph([12, 18], [(first, second)])
    weights = np.diag(route.leads_on[:-1] * 1.0, 1)
    weights[first, second] = weights[second, first] = 1e-6
    expected = shortest_path(weights, directed=False)[start].round().clip(max=GAP)
    assert np.array_equal(np.abs(route.steps_to(start, np.arange(30))).clip(max=GAP), expected)


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), min_size=1, max_size=20))
def test_no_probability_is_made_or_lost_at_junctions(pairs):
    mass = np.full((30, len(SPEEDS)), 1 / 30 / len(SPEEDS))
    with_junctions, without = (
        MotionModel(graph([12, 18], each)).predict(Belief(np.arange(30), mass, 0.0))
        for each in (pairs, np.zeros((0, 2)))
    )
    assert 0.97 + 1e-9 >= with_junctions.mass.sum() >= without.mass.sum() - 1e-9


@pytest.mark.parametrize(
    "path",
    [range(10, 60), [*range(10, 40), *range(101, 120)], [*range(230, 250), *range(71, 90)]],
    ids=["straight on", "turning off", "joining"],
)
@pytest.mark.parametrize("speed", [1, 2, -1])
def test_the_track_takes_any_branch(path, speed):
    """A road of 100 waypoints. One recording leaves it at 39, and another joins it at 70."""
    route, rng = graph([100, 75, 75], [(39, 100), (249, 70)]), np.random.default_rng(0)
    matcher, decisions, path = Adaptive(route, ["t"], MatchSettings()), [], list(path)[::speed]
    for waypoint in path:
        nearness = np.exp(-0.5 * route.steps_to(waypoint, np.arange(250)) ** 2)
        scores = rng.standard_normal(250) + 9 * nearness
        candidates = matcher.propose({"t": scores.astype(np.float32)})
        decisions.append(matcher.decide(agreeing(0.01 + 0.06 * nearness[candidates])))
    for waypoint, decision in list(zip(path, decisions, strict=True))[4:]:
        assert decision.accepted and route.distance(waypoint, decision.place) <= 1


@pytest.mark.parametrize("is_cut", [False, True])
def test_the_place_past_a_cut_is_not_taken_on_trust(is_cut):
    """The robot drives off the map at 30, where the next place happens to score fairly well."""
    route, rng = Route.straight(100), np.random.default_rng(0)
    route.continuity[29] = not is_cut
    matcher = Adaptive(route, ["t"], MatchSettings())
    for waypoint in range(10, 31):
        nearness = np.exp(-0.5 * (np.arange(100) - waypoint) ** 2)
        scores = rng.standard_normal(100) + 7 * nearness
        candidates = matcher.propose({"t": scores.astype(np.float32)})
        consensus = 0.02 + 0.04 * nearness[candidates]
        consensus[candidates.argmax()] = 0.055 if waypoint == 30 else 0.02
        decision = matcher.decide(agreeing(consensus))
    assert (decision.place, decision.accepted) == (30, not is_cut)
