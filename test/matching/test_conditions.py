import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vpr_ros.matching.adaptive.conditions import FORGETTING, Conditions
from vpr_ros.matching.adaptive.support import Support

NIGHT = Support(consensus=0.05, usual_consensus=0.012)


def after(frames):
    conditions = Conditions()
    for frame in frames:
        conditions = conditions.updated(1.0, frame)
    return conditions


@given(st.integers(0, 1000))
def test_they_are_a_fading_mean_of_the_accepted_matches(seed):
    rng = np.random.default_rng(seed)
    scores, accepted = rng.uniform(0.01, 0.3, 30), np.append(True, rng.random(29) < 0.5)
    frames = [Support(consensus=s) if a else None for s, a in zip(scores, accepted, strict=True)]
    weights = accepted * FORGETTING ** np.arange(30)[::-1]
    assert after(frames).consensus == pytest.approx(np.average(scores, weights=weights))


def test_they_are_forgotten_off_the_map_and_not_learned_while_standing():
    assert after([NIGHT] * 10).certainty() == 1
    assert after([NIGHT] * 10 + [None] * 150).certainty() < 0.05
    assert Conditions().updated(0.0, NIGHT).certainty() == 0


def test_a_look_alike_in_a_lit_building_does_not_pass_for_a_match_at_night():
    night = after([NIGHT] * 10)
    assert night.margin(NIGHT) > 0 > night.margin(Support(consensus=0.09, usual_consensus=0.045))
