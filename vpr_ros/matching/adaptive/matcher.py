"""The adaptive matcher: any speed, either direction, and it knows when it is lost."""

import logging
from functools import cache

import numpy as np

from vpr_ros.common.arrays import Array, top
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.probability import log_odds
from vpr_ros.common.scores import Scores
from vpr_ros.matching.adaptive import peak
from vpr_ros.matching.adaptive.acceptance import Acceptance, Verdict, View
from vpr_ros.matching.adaptive.belief import Belief
from vpr_ros.matching.adaptive.calibration import REGRESSIONS, Confidence, confidence_of
from vpr_ros.matching.adaptive.evidence import Evidence
from vpr_ros.matching.adaptive.motion_model import MotionModel
from vpr_ros.matching.adaptive.odometry import OdometryScale
from vpr_ros.matching.adaptive.sensor_model import Measurement, log_likelihood
from vpr_ros.matching.adaptive.state import State, TrackingState
from vpr_ros.matching.adaptive.support import MIN_RIVALS
from vpr_ros.matching.adaptive.track import Track
from vpr_ros.matching.base import Decision, Matcher
from vpr_ros.matching.published.single import Single
from vpr_ros.matching.route import Route

STOP_FRAMES = 3  # repeated ones, after which the speed before them says little
MIN_HYPOTHESES = 20  # best-scoring waypoints that enter the belief, however few are re-ranked
EXPECTED_WAYPOINTS = 128  # of the belief, which a large map scores besides those that look best
TRACKED_SHARE = 0.25  # of the candidates, which the track chooses. The frame chooses the rest
MIN_PRIOR = 0.01  # a match that was less likely before the frame is a jump
MIN_SAFE_TO_COAST = 0.5  # a track that is more likely wrong than right is lost


class Adaptive(Matcher):
    regressions = REGRESSIONS  # tools/calibrate.py tries others

    def reset(self) -> None:
        route = self.route
        self.motion_model = MotionModel(route)
        self.evidence = Evidence(route, self.techniques)
        self.odometry = OdometryScale(route.spacing)
        self.track = Track(route)
        self.state = TrackingState()
        self.acceptance = Acceptance(route)
        # On a map in no order there is nothing to track, and each frame is ranked on its own.
        self.single = None if route.ordered else Single(route, self.techniques, self.settings)
        self.posterior = self.predicted = Belief.unknown()
        self.repeated_frames = 0
        self.last_best: int | None = None  # the waypoint of the last frame, unless it was skipped

    def grow(self, route: Route) -> None:
        if self.single or not route.ordered:
            super().grow(route)
            return
        self.route = self.motion_model.route = self.track.route = self.acceptance.route = route
        self.evidence.grow(route)

    def propose(self, scores: Scores, travel: float | None = None) -> Array:
        self.scores = scores
        self.evidence.observe(scores)
        self.odometry.add(travel)
        # A frame that repeats the last replaces it. If it counted again, standing still in front
        # of anything would end in certainty.
        if self.last_best is not None and self.evidence.is_repeat():
            self.repeated_frames += 1
        else:
            self.predicted = self._predict()
            self.track.begin_view(self.evidence.novelty())
            self.repeated_frames = 0

        if self.single:
            places = self.single.propose(scores)
            self.candidates = self.route.waypoint_of(places)
            self.evidence.fuse(expected=self.candidates)
            self.prior = self.predicted.including(self.candidates)
            return places
        likeliest = top(self.predicted.waypoint_mass(), EXPECTED_WAYPOINTS)
        self.evidence.fuse(expected=self.predicted.waypoints[likeliest])
        best_scoring = self.evidence.best(max(self.settings.candidates, MIN_HYPOTHESES))
        self.prior = self.predicted.including(best_scoring)
        self.candidates = self._choose_candidates()
        return self.route.middle_place[self.candidates]

    def decide(self, consensus: Consensus | None = None) -> Decision:
        positions = self.route.position[self.prior.waypoints]
        measurement = self._measure(consensus)
        self.posterior = self.prior.updated(measurement.likelihood_ratio(positions))

        places, place_scores = self._rank_places(positions, measurement, consensus)
        best = int(self.route.waypoint_of(places[0]))
        steps_from_best = positions - self.route.position[best]
        local = peak.local_estimate(self.posterior, steps_from_best, measurement.evidence)

        self.assessment = self.track.assess(
            best, local.offset, self.prior, self.posterior, measurement
        )
        confidence = confidence_of(self.assessment.features, self.regressions[self.assessment.mode])
        accepted, confidence = self._accept_or_reject(best, confidence)
        self.last_best = best
        if not self.repeated_frames:
            self._learn(best, local.offset, accepted)
        return Decision(
            place=int(places[0]),
            technique=self.evidence.strongest_technique(best),
            score=log_odds(confidence.right),
            confidence=confidence.right,
            accepted=accepted,
            tracking=self.state.value is not State.LOST,
            speed=0.0 if self.repeated_frames or self.single else local.speed,
            offset=local.offset,
            spread=local.spread,
            candidates=places,
            candidate_scores=place_scores,
        )

    def relocate(self, place: int) -> None:
        waypoint = int(self.route.waypoint_of(place))
        self.track.relocate(waypoint)
        self.last_best = waypoint
        self.posterior = self.predicted = Belief.at(waypoint, len(self.route))
        self.state.accept()

    def skip(self, travel: float | None = None) -> Decision:
        self.odometry.add(travel)
        self.posterior = self.motion_model.predict(self.posterior, self.odometry.waypoints())
        self.odometry.end_step(None)
        self.track.skip()
        self.state.coast()
        self.last_best = None
        return Decision(tracking=self.state.value is not State.LOST)

    def _predict(self) -> Belief:
        belief = Belief.unknown() if self.single else self.posterior
        if self.repeated_frames >= STOP_FRAMES:
            belief = belief.with_uncertain_speed()
        return self.motion_model.predict(belief, self.odometry.waypoints())

    def _choose_candidates(self) -> Array:
        """The waypoints to re-rank."""
        count = self.settings.candidates
        priority = self.evidence.at(self.prior.waypoints)
        log_posterior = np.log(self.prior.waypoint_mass()) + log_likelihood(priority)
        priority[top(log_posterior, 1 + int(count * TRACKED_SHARE))] = np.inf
        return self.prior.waypoints[top(priority, count)]

    def _measure(self, consensus: Consensus | None) -> Measurement:
        measurement = Measurement.of_appearance(self.evidence.at(self.prior.waypoints))
        if consensus is None:
            if len(self.route) <= MIN_RIVALS:
                _warn_of_small_map()
            return measurement
        rows = self.prior.waypoints.searchsorted(self.candidates)
        return measurement.with_consensus(rows, consensus)

    def _rank_places(
        self, positions: Array, measurement: Measurement, consensus: Consensus | None
    ) -> tuple[Array, Array]:
        """Places, best first, and their scores."""
        if self.single:
            alone = self.single.decide(consensus)
            return alone.candidates, alone.candidate_scores
        ranked = peak.rank(self.posterior, positions, measurement, self.settings.candidates)
        places, best = self.route.middle_place[ranked.waypoints], ranked.waypoints[0]
        at_best = self.route.places_of(best)  # several, if the robot stood there while mapping
        scores = self.scores[self.evidence.strongest_technique(best)]
        places[0] = at_best[scores[at_best].argmax()]
        return places, ranked.mass

    def _has_jumped(self, best: int) -> bool:
        if self.single or self.state.value is not State.TRACKING:
            return False
        # A repeated frame keeps the prior of the first, whose jump has been accepted by now.
        stays = self.repeated_frames > 0 and best == self.last_best
        return self.assessment.prior_near < MIN_PRIOR and not stays

    def _accept_or_reject(self, best: int, confidence: Confidence) -> Verdict:
        view = View(
            best,
            self.evidence.z,
            has_stopped=self.repeated_frames > 0,
            has_jumped=self._has_jumped(best),
        )
        verdict = self.acceptance.judge(view, self.assessment, confidence)
        if verdict.accepted:
            self.state.accept()
        elif view.has_jumped or confidence.safe < MIN_SAFE_TO_COAST:
            self.state.lose()
        else:
            self.state.coast()
        return verdict

    def _learn(self, best: int, offset: float, accepted: bool) -> None:
        self.track.learn(accepted)
        self.evidence.learn(best, self.assessment.posterior_safe)
        self.odometry.end_step(self.route.position[best] + offset if accepted else None)


@cache  # so it is said once
def _warn_of_small_map() -> None:
    logging.getLogger(__name__).warning(
        "warning: on a map of so few places, appearance is hardly ever accepted without "
        "re-ranking. That takes the default preset, with rerank on"
    )
