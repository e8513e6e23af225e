import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vpr_ros.matching.adaptive.support import Support
from vpr_ros.matching.adaptive.track_history import FORGETTING, TrackHistory


def along(positions, evidence, novelty=1.0):
    history = TrackHistory(positions[0], Support(evidence[0]))
    for position, value in zip(positions[1:], evidence[1:], strict=True):
        history = history.advanced(position, Support(value), novelty, standing=0)
    return history


@given(st.integers(0, 1000), st.sampled_from([-3, -1, 1, 2]))
def test_a_track_that_advances_sums_each_frame(seed, speed):
    evidence = np.random.default_rng(seed).random(20)
    expected = evidence @ FORGETTING ** np.arange(20)[::-1]
    assert along(speed * np.arange(20), evidence).summed().evidence == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_wandering_within_two_steps_gains_at_most_two_views(seed):
    positions = np.random.default_rng(seed).uniform(0, 2, 300)
    assert along(positions, np.ones(300)).views <= 2


def test_a_view_that_stays_gains_nothing_even_if_the_match_moves():
    assert along(np.arange(20), np.ones(20), novelty=0).summed().evidence == 1


def test_changing_between_two_passes_by_one_location_is_no_progress():
    assert along([10, 210] * 20, np.ones(40)).views == 0


def test_a_track_that_has_long_stalled_does_not_come_back_with_its_past():
    positions = [*range(20), *[19] * 10, 12]
    assert along(positions[:20], np.ones(20)).views > 5
    assert along(positions, np.ones(31)).views == 0
