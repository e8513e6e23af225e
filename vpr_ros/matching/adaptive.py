"""The adaptive matcher: any speed, either direction, and it knows when it is lost."""

import math

import numpy as np

from vpr_ros.arrays import Array, Arrays, robust_zscore, top
from vpr_ros.matching.base import Decision, Matcher
from vpr_ros.matching.belief import SPEEDS, Belief, MotionModel
from vpr_ros.matching.calibration import judge, probability
from vpr_ros.matching.evidence import Evidence
from vpr_ros.matching.odometry import Scale
from vpr_ros.matching.signs import Witness
from vpr_ros.matching.single import Single
from vpr_ros.matching.tuning import Tuning

SMOOTHING = np.array([0.3, 0.7, 1.0, 0.7, 0.3])  # the best guess is the middle of a broad peak
CLEARER = 1.5  # unless its neighbour has so many times the evidence
STOP = 3  # repeated frames, after which the speed before them says little
PATIENCE = 4  # frames without an accepted match, after which the robot is lost


class Adaptive(Matcher):
    tuning = Tuning()

    def reset(self) -> None:
        route = self.route
        self.motion = MotionModel(route, self.tuning)
        self.evidence = Evidence(route, self.techniques, self.tuning)
        self.witness, self.scale = Witness(route), Scale(float(route.spacing[0]))
        self.single = None if route.ordered else Single(route, self.techniques, self.settings)
        self.belief = self.predicted = Belief.unknown()
        self.doubts, self.still, self.blind = PATIENCE, 0, True

    def propose(self, scores: Arrays, travel: float | None = None) -> Array:
        self.scores, self.fused = scores, self.evidence.observe(scores)
        self.scale.add(travel)
        # A frame that repeats the last replaces it. If it counted again, standing still in front
        # of anything would end in certainty.
        stood, repeats = self.still, not self.blind and self.evidence.is_still()
        self.still = stood + 1 if repeats else 0
        if not self.still:
            before = Belief.unknown() if self.single else self.belief
            before = before.at_any_speed() if stood >= STOP else before
            self.predicted = self.motion.predict(before, self.scale.distance())
        if self.single:
            self.candidates = self.route.spot_of(places := self.single.propose(scores))
            self.prior = self.predicted.including(self.candidates)
            return places
        count = self.settings.candidates
        self.prior = prior = self.predicted.including(top(self.fused, max(count, 20)))
        evidence = self.fused[prior.spots]
        tracked = top(np.log(prior.mass.sum(1)) + self._log_likelihood(evidence), 1 + count // 4)
        evidence[tracked] = np.inf
        self.candidates = prior.spots[top(evidence, count)]
        return self.route.middle[self.candidates]

    def decide(self, consensus: Array | None = None) -> Decision:
        evidence, raw = self._with_consensus(consensus)
        likelihood = np.exp(self._log_likelihood(evidence) + self.tuning.absolute * raw)
        line, blur = self.route.line[self.prior.spots], self.tuning.blur ** np.abs(np.arange(-3, 4))
        self.belief = self.prior.updated(_along(line, likelihood, blur / blur.sum()))
        places, scores = self._ranked(line, evidence, consensus)
        spot = int(self.route.spot_of(places[0]))

        signs, confirmed = self.witness.testify(spot, self.prior, self.belief, evidence, raw)
        # One frame can end a track, but it takes two to put the robot somewhere else.
        leap = self.witness.expected < 0.01 and self.doubts == 0 and not self.single
        self.testimony = signs, confirmed and not leap
        verdict = judge(*self.testimony, "plain" if consensus is None else "reranked")
        lost = leap or verdict.safe < 0
        self.doubts = 0 if verdict.accepted else PATIENCE if lost else self.doubts + 1
        speed, offset, spread = self._moments(line - self.route.line[spot], evidence)
        self.blind = False
        if not self.still:
            self.witness.remember(verdict.accepted)
            self.evidence.learn(spot, probability(signs.wide))
            self.scale.learn(self.route.line[spot] + offset if verdict.accepted else None)
        return Decision(
            int(places[0]),
            self.evidence.strongest(spot),
            verdict.right,
            probability(verdict.right),
            verdict.accepted,
            tracking=self.doubts < PATIENCE,
            speed=0.0 if self.still or self.single else speed,
            offset=offset,
            spread=spread,
            candidates=places,
            candidate_scores=scores,
        )

    def skip(self, travel: float | None = None) -> Decision:
        self.scale.add(travel)
        self.belief = self.motion.predict(self.belief, self.scale.distance())
        self.scale.learn(None)
        self.doubts, self.blind = self.doubts + 1, True
        return Decision(tracking=self.doubts < PATIENCE)

    def _log_likelihood(self, evidence: Array) -> Array:
        tuning = self.tuning
        return tuning.gain * tuning.knee * np.arcsinh((evidence - tuning.neutral) / tuning.knee)

    def _with_consensus(self, consensus: Array | None) -> tuple[Array, Array]:
        """For each spot of the belief: all relative evidence, and NCGM's absolute evidence."""
        spots, tuning = self.prior.spots, self.tuning
        evidence = self.fused[spots].astype(float)
        if consensus is None:
            return evidence, np.zeros(len(spots))
        rows = spots.searchsorted(self.candidates)
        raw = np.full(len(spots), np.sort(consensus)[(len(consensus) - 1) // 2])
        raw[rows] = consensus
        evidence[rows] += tuning.consensus * robust_zscore(consensus)
        return evidence / math.hypot(1, tuning.consensus), np.log((raw + 0.005) / tuning.plausible)

    def _ranked(self, line: Array, evidence: Array, consensus: Array | None) -> tuple[Array, Array]:
        if self.single:
            alone = self.single.decide(consensus)
            return alone.candidates, alone.candidate_scores
        mass = _along(line, self.belief.mass.sum(1), SMOOTHING)
        (beside,) = np.nonzero(np.abs(line - line[middle := mass.argmax()]) == 1)
        clear = beside[evidence[beside] > CLEARER * max(evidence[middle], 3)]
        mass[clear] = mass[middle] * (1 + 1e-6 * evidence[clear])
        spots = self.belief.spots[order := top(mass, self.settings.candidates)]
        places, (start, stop) = self.route.middle[spots], self.route.first[spots[0] :][:2]
        places[0] = start + self.scores[self.evidence.strongest(spots[0])][start:stop].argmax()
        return places, mass[order]

    def _moments(self, steps: Array, evidence: Array) -> tuple[float, float, float]:
        """Speed, offset and spread around the spot that is 0 `steps` away."""
        close = np.abs(steps) <= 2
        mass, steps, evidence = self.belief.mass[close] + 1e-300, steps[close], evidence[close]
        # Evidence falls off either side of the robot, so its centre can lie between spots.
        weight = (evidence - 0.4 * evidence.max()).clip(0) + 1e-9 * (steps == 0)
        offset = float(weight @ steps / weight.sum())
        spread = math.sqrt(mass.sum(1) @ (steps - offset) ** 2 / mass.sum())
        return float(mass.sum(0) @ SPEEDS / mass.sum()), offset, spread


def _along(line: Array, values: Array, kernel: Array) -> Array:
    """Convolve values that lie at ascending points of the line, as if zeros lay between."""
    packed = np.cumsum(np.diff(line, prepend=line[0]).clip(max=len(kernel)))
    return np.convolve(np.bincount(packed, values), kernel)[packed + len(kernel) // 2]
