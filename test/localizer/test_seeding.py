"""When a localiser is given our pose."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vpr_ros.common.geometry import Pose
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.localizer.seeding import Seeding, diagonal_bound


def seeds(ours, theirs, period=0.1, can_report=False):
    """The frames at which a pose is sent. Both give x for each frame; theirs may give None."""
    seeding, sent = Seeding(), []
    seeding.set_listeners({"amcl"}, now=-10)
    for frame, (x, their_x) in enumerate(zip(ours, theirs, strict=True)):
        estimate = Estimate("map", Pose.planar(x, 0, 0), np.eye(6) * 0.01)
        reports = [] if their_x is None else [Pose.planar(their_x, 0, 0)]
        seeding.compare(estimate, reports)
        now = frame * period
        if seeding.is_due(now, has_pose=bool(reports), can_report=can_report):
            seeding.sent(estimate.pose, now)
            sent.append(frame)
    return sent


def test_wrong_matches_that_are_brief_or_unrelated_send_nothing():
    assert seeds([0, 50, 50, 0, 50, 50, 0], [0] * 7) == []
    assert seeds([0, 20, 40, 60, 80], [0] * 5) == []


def test_a_localiser_that_does_not_keep_our_pose_is_corrected_ever_more_rarely():
    theirs = 3 * np.arange(300)
    assert seeds(theirs + 50, theirs, period=1) == [2, 32, 92, 212]


def test_each_kidnapping_is_corrected_at_once():
    assert seeds([20] * 5 + [40] * 5, [0] * 3 + [20] * 7) == [2, 7]


def test_a_listener_that_reports_nothing_gets_a_pose_at_the_start_and_after_a_jump():
    assert seeds([*range(30), *range(70, 90)], [None] * 50, period=1) == [0, 32]


def test_a_pose_that_amcl_never_acts_on_is_sent_again():
    assert seeds([5] * 40, [None] * 40, period=1, can_report=True) == [0, 30]


@given(st.integers(0, 10_000))
def test_the_covariance_has_no_negative_element_and_is_nowhere_narrower(seed):
    root = np.random.default_rng(seed).normal(size=(6, 6))
    bound = diagonal_bound(covariance := root @ root.T)
    assert (bound >= 0).all()
    for block in (slice(0, 3), slice(3, 6)):
        assert np.linalg.eigvalsh((bound - covariance)[block, block]).min() > -1e-9
