"""Whether a match is safe to act on. Every rule for that is here.

The frame itself must support the match, and the confidence must be high. A robot that stands still
gets no better view by waiting, so less is asked of it, and its match does not flicker.
"""

from collections import deque
from typing import NamedTuple

from vpr_ros.common.arrays import Arrays
from vpr_ros.matching.adaptive.calibration import Confidence, Mode
from vpr_ros.matching.adaptive.consensus_levels import HIGH_CONSENSUS, MIN_CONSENSUS
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, SAFE_RADIUS
from vpr_ros.matching.adaptive.evidence import correlations
from vpr_ros.matching.adaptive.track import Assessment
from vpr_ros.matching.route import Route

# What it takes for a frame to confirm the match, short of a high consensus.
MIN_EVIDENCE = 0.9  # compressed; about two standard deviations
MIN_SHARE_OF_MEAN = 0.55  # of the track's mean evidence
MIN_POSTERIOR = 0.8  # the filter is too sure of itself, so its doubt counts
MAX_STALL = 2.5  # poor new views at one place. With more, the robot has driven off the map

# Two consecutive waypoints with less continuity share no view. A match that has just passed from
# one to the other must lead its rivals by itself.
CUT_CONTINUITY, MIN_LEAD_PAST_A_CUT = 0.15, 0.3

# Limits on the fields of `Confidence`.
MIN_RIGHT = 0.5
MIN_STILL_ON_TRACK = 0.96  # by itself, since a strong track is no help just after a jump
MIN_SAFE: dict[Mode, float] = {"reranked": 0.93, "plain": 0.99}
MIN_SAFE_AT_FIRST = 0.97  # the first match sets the `Conditions`, so a wrong one confirms itself
MIN_SAFE_WHEN_PARKED = 0.85  # at a boot, or just after an accepted match
MIN_SAFE_WHEN_SLOW = 0.985  # without re-ranking, at the waypoint of the last accepted match
MIN_SAFE_TO_HOLD = 0.7  # without re-ranking, of a view that was accepted before

# No wrong match in the fit has such `clear_evidence`. It makes up for the lack of re-ranking.
DECISIVE_EVIDENCE = 1.2
MAX_BOOT_VIEWS = 0.5  # a track with fewer has not been driven on

# A camera that shakes by a few pixels keeps more than these.
SAME_VIEW_CORRELATION = 0.9  # of score vectors
SAME_VIEW_CONSENSUS = 0.7  # as a share of the accepted view's
REMEMBERED_VIEWS = 8  # the last few may show a passer-by


class View(NamedTuple):
    waypoint: int  # its match
    z: Arrays  # of each technique, as `Evidence` has them
    has_stopped: bool  # it repeats the frame before
    has_jumped: bool  # its match was unlikely, while the robot was being tracked


class Verdict(NamedTuple):
    accepted: bool
    confidence: Confidence


class JudgedView(NamedTuple):
    view: View
    consensus: float
    confidence: Confidence


class Acceptance:
    def __init__(self, route: Route) -> None:
        self.route = route
        # The last few that passed on their own merits, the newest first.
        self.accepted: deque[JudgedView] = deque(maxlen=REMEMBERED_VIEWS)

    def judge(self, view: View, assessment: Assessment, confidence: Confidence) -> Verdict:
        current = JudgedView(view, assessment.history.current.consensus, confidence)
        is_confident = (
            confidence.safe >= self._min_safe(view, assessment)
            and confidence.still_on_track >= MIN_STILL_ON_TRACK
            and confidence.right >= MIN_RIGHT
        )
        # One frame can end a track, but it takes two to put the robot somewhere else.
        is_confirmed = _is_confirmed(assessment) and not self._may_be_past_a_cut(view, assessment)
        if is_confident and is_confirmed and not view.has_jumped:
            self.accepted.appendleft(current)
            return Verdict(True, confidence)
        alike = (each for each in self.accepted if _is_same_view(current, each))
        earlier = next((each for each in alike if self._is_near(view, each, RIGHT_RADIUS)), None)
        if not earlier:
            return Verdict(False, confidence)
        return Verdict(True, max(confidence, earlier.confidence))

    def _min_safe(self, view: View, assessment: Assessment) -> float:
        is_plain = assessment.mode == "plain"
        if is_plain and assessment.features.track.clear_evidence <= DECISIVE_EVIDENCE:
            is_slow = bool(self.accepted) and self._is_near(view, self.accepted[0], radius=0)
            return MIN_SAFE_WHEN_SLOW if is_slow else MIN_SAFE["plain"]
        is_boot = assessment.history.views < MAX_BOOT_VIEWS
        was_accepted = bool(self.accepted) and self._is_near(view, self.accepted[0], SAFE_RADIUS)
        if view.has_stopped and (is_boot or was_accepted):
            return MIN_SAFE_WHEN_PARKED
        sets_conditions = not (self.accepted or is_plain)
        return MIN_SAFE_AT_FIRST if sets_conditions else MIN_SAFE["reranked"]

    def _may_be_past_a_cut(self, view: View, assessment: Assessment) -> bool:
        """Where a recording was paused or cut, its next place need not be the robot's next."""
        frame = assessment.history.current
        is_clear = frame.lead >= MIN_LEAD_PAST_A_CUT or frame.consensus >= HIGH_CONSENSUS
        if is_clear or not self.accepted:
            return False
        first, last = sorted((view.waypoint, self.accepted[0].view.waypoint))
        is_one_step = last - first == 1 and self.route.leads_on[first]
        return bool(is_one_step and self.route.continuity[first] < CUT_CONTINUITY)

    def _is_near(self, view: View, earlier: JudgedView, radius: int) -> bool:
        return self.route.distance(view.waypoint, earlier.view.waypoint) <= radius


def _is_same_view(current: JudgedView, earlier: JudgedView) -> bool:
    """Noise, vibration and a passer-by in between do not change what a view proves."""
    each = correlations(current.view.z, earlier.view.z).values()
    if not each or sum(each) / len(each) <= SAME_VIEW_CORRELATION:
        return False
    # That is not enough on a map of a few places, where any two score vectors may correlate.
    if earlier.consensus:
        return current.consensus >= SAME_VIEW_CONSENSUS * earlier.consensus
    return current.confidence.safe >= MIN_SAFE_TO_HOLD


def _is_confirmed(assessment: Assessment) -> bool:
    """Whether the frame itself supports the match, and not only the track before it."""
    history = assessment.history
    consensus = history.current.consensus
    if assessment.mode == "reranked" and consensus < MIN_CONSENSUS:
        return False
    if consensus >= HIGH_CONSENSUS:
        return True
    return (
        assessment.evidence >= max(MIN_EVIDENCE, MIN_SHARE_OF_MEAN * history.mean().evidence)
        and assessment.posterior_safe >= MIN_POSTERIOR
        and history.stall <= MAX_STALL
    )
