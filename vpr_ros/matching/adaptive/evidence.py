"""Fuse the techniques' score vectors, each weighted by how well it has lately fitted the track."""

from collections.abc import Sequence

import numpy as np

from vpr_ros.common.arrays import Array, Arrays, robust_zscore, unit
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS
from vpr_ros.matching.history import History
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
    """Of two frames' z-scores (W,), for each technique that scored both.

    The route may have grown since the `second`.
    """
    shared = ((name, z, second[name]) for name, z in first.items() if name in second)
    return {name: float(unit(z[: len(other)]) @ unit(other)) for name, z, other in shared}


class Evidence:
    """W is the number of waypoints."""

    def __init__(self, route: Route, techniques: Sequence[str]) -> None:
        self.route = route
        self.z: Arrays = {}  # (W,) of each technique that scored the current frame
        self.correlations: dict[str, float] = {}  # of those with the last frame that was learned
        self.past_z = {name: History(TRACK_FRAMES, len(route)) for name in techniques}
        self.past_matches = History(TRACK_FRAMES, 2)  # the waypoint, and its probability
        self.bias: Arrays = {name: np.zeros(len(route), np.float32) for name in techniques}
        self.weights = dict.fromkeys(techniques, 1.0)

    def grow(self, route: Route) -> None:
        added, self.route = len(route) - len(self.route), route
        self.bias = {name: np.pad(bias, (0, added)) for name, bias in self.bias.items()}
        for past in self.past_z.values():
            past.widen(added)

    def fuse(self, scores: Arrays) -> Array:
        """From a score for each place by some or all techniques, to (W,) z-scores."""
        self.z = {name: robust_zscore(self.route.by_waypoint(s)) for name, s in scores.items()}
        last = {name: past.frame() for name, past in self.past_z.items()}
        self.correlations = correlations(self.z, last)
        weights = np.array([self.weights[name] for name in scores], np.float32)
        weights /= np.linalg.norm(weights)
        fused = np.zeros(len(self.route), np.float32)
        for weight, (name, z) in zip(weights, self.z.items(), strict=True):
            fused += weight * (z - self.bias[name])
        return fused

    def is_repeat(self) -> bool:
        """Whether this frame only repeats the last one that was learned from."""
        return min(self.correlations.values()) > REPEAT_CORRELATION

    def novelty(self) -> float:
        """How much its view differs from that one's, from 0 to 1."""
        weights = [self.weights[name] for name in self.z]
        correlation = np.dot(weights, [*self.correlations.values()]) / sum(weights)
        return float(np.interp(correlation, (NEW_VIEW_CORRELATION, REPEAT_CORRELATION), (1, 0)))

    def strongest_technique(self, waypoint: int) -> str:
        return max(self.z, key=lambda name: self.weights[name] * self.z[name][waypoint])

    def learn(self, waypoint: int, probability: float) -> None:
        """Learn from the current frame, which was taken near `waypoint` with that probability."""
        self.past_matches.push(np.array([waypoint, probability]))
        for name, past in self.past_z.items():
            past.push(self.z.get(name, 0.0))
        for name in self.z:
            self._update_bias(name, waypoint, probability)
            self._update_weight(name)

    def _update_bias(self, name: str, waypoint: int, probability: float) -> None:
        frames = min(self.past_matches.pushed, BIAS_FRAMES) + BIAS_PRIOR_FRAMES
        step = np.float32(1 / frames) * (self.z[name] - self.bias[name])
        here = slice(max(waypoint - RIGHT_RADIUS, 0), waypoint + RIGHT_RADIUS + 1)
        step[here] *= 1 - probability  # a high score where the robot is, is no bias
        self.bias[name] += step

    def _update_weight(self, name: str) -> None:
        waypoints, probabilities = self.past_matches.buffer.T
        along_track = self.past_z[name].buffer[np.arange(TRACK_FRAMES), waypoints.astype(int)]
        mean_z = (along_track.clip(*Z_RANGE) @ probabilities + PRIOR_Z) / (probabilities.sum() + 1)
        self.weights[name] = max(mean_z / PRIOR_Z, MIN_RELATIVE_Z) ** WEIGHT_EXPONENT
