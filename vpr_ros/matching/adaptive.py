"""The adaptive matcher: any speed, either direction, and it knows when it is lost."""

import math
from dataclasses import replace

import numpy as np

from vpr_ros.arrays import Array, Arrays, robust_zscore, top
from vpr_ros.matching import calibration
from vpr_ros.matching.base import Decision, Matcher
from vpr_ros.matching.belief import SPEEDS, Belief, MotionModel
from vpr_ros.matching.calibration import Signs
from vpr_ros.matching.evidence import Evidence
from vpr_ros.matching.odometry import Scale
from vpr_ros.matching.single import Single
from vpr_ros.matching.tuning import Tuning

SMOOTHING = np.array([0.3, 0.7, 1.0, 0.7, 0.3])
MIN_SAFE = 3.0  # log-odds of being within 5 spots, from which a match is accepted
MAX_BLIND = 3  # blank frames through which the robot still counts as tracking


class Adaptive(Matcher):
    tuning = Tuning()
    weights = calibration.WEIGHTS

    def reset(self) -> None:
        self.motion = MotionModel(self.route, self.tuning)
        self.evidence = Evidence(self.route, self.techniques, self.tuning)
        self.scale = Scale(float(self.route.spacing[0]))
        self.belief = self.prior = Belief.unknown()
        self.unordered = None if self.route.ordered else Single(self.route, self.techniques, self.settings)
        self.run, self.unconfirmed, self.blind = 0.0, MAX_BLIND, True

    def propose(self, scores: Arrays, travel: float | None = None) -> Array:
        self.scores, self.fused = scores, self.evidence.observe(scores)
        self.scale.add(travel)
        # A frame that repeats the last replaces it. If it counted again, standing still in front
        # of anything would end in certainty.
        self.still = not self.blind and self.evidence.is_still()
        if not self.still:
            self.prior = self.motion.predict(self.belief, self.scale.distance())
        if self.unordered:
            places = self.unordered.propose(scores)
            self.candidates = self.route.first.searchsorted(places, "right") - 1
            self.expected = self.motion.predict(Belief.unknown()).including(self.candidates)
            return places
        count = self.settings.candidates
        self.expected = expected = self.prior.including(top(self.fused, count))
        evidence = self.fused[expected.spots]
        tracked = top(np.log(expected.mass.sum(1)) + self._log_likelihood(evidence), count // 4)
        evidence[tracked] = np.inf
        self.candidates = expected.spots[top(evidence, count)]
        return self.route.middle[self.candidates]

    def decide(self, consensus: Array | None = None) -> Decision:
        spots, line = self.expected.spots, self.route.line[self.expected.spots]
        evidence, raw = self._with_consensus(consensus)
        log_likelihood = self._log_likelihood(evidence) + self.tuning.absolute * raw
        self.belief = self.expected.updated(np.exp(log_likelihood))
        mass = self.belief.mass.sum(1)
        packed = np.cumsum(np.diff(line, prepend=line[0]).clip(max=len(SMOOTHING)))
        smooth = np.convolve(np.bincount(packed, mass), SMOOTHING)[packed + len(SMOOTHING) // 2]
        order = top(smooth, self.settings.candidates)
        spot = int(spots[order[0]])
        if self.unordered:
            alone = self.unordered.decide(consensus)
            spot = int(self.route.first.searchsorted(alone.place, "right") - 1)

        self.signs = self._signs(spot, mass, evidence, raw)
        right, safe = calibration.log_odds(self.signs, consensus is not None, self.weights)
        accepted = safe >= MIN_SAFE and right >= 0
        self.unconfirmed, self.blind = 0 if accepted else self.unconfirmed + 1, False
        steps = line - self.route.line[spot]
        here = mass * (np.abs(steps) <= 2) + 1e-300 * (steps == 0)
        offset = float(here @ steps / here.sum())
        speeds = self.belief.mass[np.abs(steps) <= 2].sum(0) + 1e-300
        if not self.still:
            self.run = self.signs.run
            self.evidence.learn(spot, _probability(self.signs.wide))
            self.scale.learn(self.route.line[spot] + offset if accepted else None)

        decision = Decision(
            self._best_place(spot),
            self.evidence.strongest(spot),
            right,
            _probability(right),
            accepted,
            tracking=self.unconfirmed < MAX_BLIND and safe > 0,
            speed=0.0 if self.still or self.unordered else float(speeds @ SPEEDS / speeds.sum()),
            offset=offset,
            spread=math.sqrt(here @ (steps - offset) ** 2 / here.sum()),
            candidates=self.route.middle[spots[order]],
            candidate_scores=smooth[order],
        )
        if self.unordered:
            ranked = {"candidates": alone.candidates, "candidate_scores": alone.candidate_scores}
            return replace(decision, place=alone.place, **ranked)
        return decision

    def skip(self, travel: float | None = None) -> Decision:
        self.scale.add(travel)
        self.belief = self.motion.predict(self.belief, self.scale.distance())
        self.scale.learn(None)
        self.unconfirmed, self.blind = self.unconfirmed + 1, True
        return Decision(tracking=self.unconfirmed < MAX_BLIND)

    def _log_likelihood(self, evidence: Array) -> Array:
        tuning = self.tuning
        return tuning.gain * tuning.knee * np.arcsinh((evidence - tuning.neutral) / tuning.knee)

    def _with_consensus(self, consensus: Array | None) -> tuple[Array, Array]:
        """For each spot of the belief: all relative evidence, and NCGM's absolute evidence."""
        spots, tuning = self.expected.spots, self.tuning
        evidence = self.fused[spots].astype(float)
        if consensus is None:
            return evidence, np.zeros(len(spots))
        rows = spots.searchsorted(self.candidates)
        raw = np.full(len(spots), np.sort(consensus)[len(consensus) // 2])
        raw[rows] = consensus
        evidence[rows] += tuning.consensus * robust_zscore(consensus)
        return evidence / math.hypot(1, tuning.consensus), np.log((raw + 0.005) / tuning.plausible)

    def _signs(self, spot: int, mass: Array, evidence: Array, raw: Array) -> Signs:
        route, twins = self.route, self.route.twins[spot]
        visits = route.line[np.append(twins[twins >= 0], spot)]
        distance = np.abs(route.line[self.expected.spots] - visits[:, None]).min(0)
        close, far = distance <= 1, distance > 5
        here, raw_here = np.arcsinh(evidence[close].max() / 2), raw[close].max()
        seams = route.strength[np.arange(spot - 2, spot + 2) % len(route)]
        expected = _log_odds(self.expected.mass[distance <= 2].sum())
        return Signs(
            near=_log_odds(mass[distance <= 2].sum()),
            wide=_log_odds(mass[~far].sum()),
            expected=expected,
            evidence=here,
            lead=here - np.arcsinh(evidence[far].max(initial=1) / 2),
            run=here + (self.run - here) * 0.8 * _probability(expected + 2),
            seam=1 - float(seams.min()),
            consensus=raw_here,
            consensus_lead=raw_here - raw[far].max(initial=raw.min()),
        )

    def _best_place(self, spot: int) -> int:
        start, stop = self.route.first[spot : spot + 2]
        return int(start + self.scores[self.evidence.strongest(spot)][start:stop].argmax())


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-3) / (1 - probability + 1e-3))


def _probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
