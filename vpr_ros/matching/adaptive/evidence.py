"""Fuse the techniques' score vectors, each weighted by how well it has lately fitted the track."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from vpr_ros.common.arrays import Array, Arrays, robust_zscore, top, unit
from vpr_ros.common.scores import Scores, sample_of, usual, worth_scoring
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS
from vpr_ros.matching.route import Route

REPEAT_CORRELATION = 0.97  # score vectors that correlate more show nothing new
NEW_VIEW_CORRELATION = 0.9  # and those that correlate less are of different views

# A technique's weight is a power of its mean z-score along the track.
TRACK_FRAMES = 20  # in that mean
PRIOR_Z = 2.0  # what it is before any frame; this counts as one frame
Z_RANGE = (-2, 10)  # so that no single frame decides
MIN_RELATIVE_Z = 0.1  # a failing technique keeps some weight, and can recover
WEIGHT_EXPONENT = 1.8

# Some waypoints score well against anything seen today. Their bias is a running mean of z-scores.
BIAS_FRAMES = 50  # in that mean
BIAS_PRIOR_FRAMES = 10  # of zero bias, so that the first frames change little


def correlations(first: Arrays, second: Arrays) -> dict[str, float]:
    """Of two frames' `Evidence.z`, for each technique that scored both.

    The route may have grown since the `second`.
    """
    shared = ((z, second[name], name) for name, z in first.items() if name in second)
    return {name: float(unit(z[: len(old)]) @ unit(old[: len(z)])) for z, old, name in shared}


class Bias:
    """Of one technique, at each waypoint. One that a frame does not score has a z-score of zero."""

    def __init__(self, waypoints: int) -> None:
        self.values = np.zeros(waypoints, np.float32)
        self.updated_in = np.zeros(waypoints, np.int32)  # the frame, for each value
        self.frame = 0

    def grow(self, waypoints: int) -> None:
        added = 0, waypoints - len(self.values)
        self.values, self.updated_in = np.pad(self.values, added), np.pad(self.updated_in, added)

    def at(self, waypoints: Array) -> Array:
        missed = (self.frame - self.updated_in[waypoints]).astype(np.float32)
        kept = np.float32(1 - 1 / (BIAS_FRAMES + BIAS_PRIOR_FRAMES)) ** missed
        return np.asarray(self.values[waypoints] * kept)

    def update(self, waypoints: Array, z: Array, trust: Array) -> None:
        """`trust` is how much each of `z` counts, from 0 to 1."""
        bias = self.at(waypoints)
        self.frame += 1
        frames = min(self.frame, BIAS_FRAMES) + BIAS_PRIOR_FRAMES
        self.values[waypoints] = bias + trust * (z - bias) / frames
        self.updated_in[waypoints] = self.frame


class Evidence:
    """On a large map, a frame scores only some waypoints. The others count as usual ones."""

    def __init__(self, route: Route, techniques: Sequence[str]) -> None:
        self.route = route
        # Of the current frame, by each technique that has answered.
        self.scores: Scores = {}  # (W,) for each waypoint
        self.usual: Arrays = {}  # those of the route's sample
        self.z: Arrays = {}  # the same, as z-scores
        self.scored = np.zeros(0, int)  # (S,) ascending: the waypoints that the frame scores
        self.scored_z: Arrays = {}  # (S,)
        self.fused = np.zeros(0, np.float32)  # (S,) of all techniques together
        self.last_z = {name: np.zeros(1) for name in techniques}  # of the last frame learned from
        self.correlations: dict[str, float] = {}  # of `z` with that
        # For the last frames: the z-score at the match, and the probability of that match.
        self.along_track: dict[str, deque[tuple[float, float]]] = {
            name: deque(maxlen=TRACK_FRAMES) for name in techniques
        }
        self.bias = {name: Bias(len(route)) for name in techniques}
        self.weights = dict.fromkeys(techniques, 1.0)

    def grow(self, route: Route) -> None:
        self.route = route
        self.last_z = {name: self._padded(z) for name, z in self.last_z.items()}
        for bias in self.bias.values():
            bias.grow(len(route))

    def observe(self, scores: Scores) -> None:
        """Take a frame's scores for each place, by some or all techniques."""
        self.scores = {name: self.route.by_waypoint(each) for name, each in scores.items()}
        self.usual = {name: usual(each) for name, each in self.scores.items()}
        self.z = {name: robust_zscore(each) for name, each in self.usual.items()}
        self.correlations = correlations(self.z, self.last_z)

    def fuse(self, expected: Array) -> None:
        """Score the waypoints that look best, and those at which the robot is `expected`."""
        self.scored = worth_scoring(self.scores.values(), expected)
        self.scored_z = {name: self._z_at(name, self.scored) for name in self.scores}
        weights = np.array([self.weights[name] for name in self.scores], np.float32)
        weights /= np.linalg.norm(weights)
        self.fused = np.zeros(len(self.scored), np.float32)
        for weight, (name, z) in zip(weights, self.scored_z.items(), strict=True):
            self.fused += weight * (z - self.bias[name].at(self.scored))

    def best(self, count: int) -> Array:
        """Waypoints, by their fused z-scores."""
        return np.asarray(self.scored[top(self.fused, count)])

    def at(self, waypoints: Array) -> Array:
        """Their fused z-scores."""
        rows = self.scored.searchsorted(waypoints).clip(max=len(self.scored) - 1)
        return np.where(self.scored[rows] == waypoints, self.fused[rows], np.float32(0))

    def is_repeat(self) -> bool:
        """Whether this frame only repeats the last one that was learned from."""
        return min(self.correlations.values()) > REPEAT_CORRELATION

    def novelty(self) -> float:
        """How much its view differs from that one's, from 0 to 1."""
        weights = [self.weights[name] for name in self.z]
        correlation = np.dot(weights, [*self.correlations.values()]) / sum(weights)
        return float(np.interp(correlation, (NEW_VIEW_CORRELATION, REPEAT_CORRELATION), (1, 0)))

    def strongest_technique(self, waypoint: int) -> str:
        z = self._z_of_each(waypoint)
        return max(z, key=lambda name: self.weights[name] * z[name])

    def learn(self, waypoint: int, probability: float) -> None:
        """Learn from the current frame, which was taken near `waypoint` with that probability."""
        at_match = self._z_of_each(waypoint)
        for name, past in self.along_track.items():
            past.append((at_match.get(name, 0.0), probability))
            self.last_z[name] = self.z.get(name, np.zeros(1))
        # A high score where the robot is, is no bias.
        trust = 1 - probability * (np.abs(self.scored - waypoint) <= RIGHT_RADIUS)
        for name, z in self.scored_z.items():
            self.bias[name].update(self.scored, z, trust)
            self._update_weight(name)

    def _padded(self, z: Array) -> Array:
        """With zeros for the waypoints that have joined the sample."""
        return np.pad(z, (0, max(len(sample_of(len(self.route))) - len(z), 0)))

    def _z_at(self, technique: str, waypoints: Array) -> Array:
        return robust_zscore(self.scores[technique][waypoints], among=self.usual[technique])

    def _z_of_each(self, waypoint: int) -> dict[str, float]:
        return {name: float(self._z_at(name, np.array([waypoint]))[0]) for name in self.scores}

    def _update_weight(self, name: str) -> None:
        z, probabilities = np.transpose(self.along_track[name])
        mean_z = (z.clip(*Z_RANGE) @ probabilities + PRIOR_Z) / (probabilities.sum() + 1)
        self.weights[name] = max(mean_z / PRIOR_Z, MIN_RELATIVE_Z) ** WEIGHT_EXPONENT
