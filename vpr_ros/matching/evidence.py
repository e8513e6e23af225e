"""Fuse the techniques' score vectors, each as far as it has lately deserved."""

from collections.abc import Sequence

import numpy as np

from vpr_ros.arrays import Array, Arrays, robust_zscore
from vpr_ros.matching.history import History
from vpr_ros.matching.route import Route
from vpr_ros.matching.tuning import Tuning

FRAMES = 20  # over which a technique's record is kept
STILL = 0.97  # the correlation of score vectors that show nothing new
HABIT_FRAMES = 50
PRIOR_RECORD, PRIOR_FRAMES = 2.0, 1.0


class Evidence:
    def __init__(self, route: Route, techniques: Sequence[str], tuning: Tuning) -> None:
        self.route, self.tuning = route, tuning
        self.history = {name: History(FRAMES, len(route)) for name in techniques}
        # Some spots score well against anything seen today. That is a habit, not evidence.
        self.habit = {name: np.zeros(len(route), np.float32) for name in techniques}
        self.track = History(FRAMES, 2)  # the spot decided on, and the belief in it
        self.weights = dict.fromkeys(techniques, 1.0)

    def observe(self, scores: Arrays) -> Array:
        """One z-score for each spot."""
        self.z = {name: robust_zscore(self.route.by_spot(s)) for name, s in scores.items()}
        weights = np.array([self.weights[name] for name in scores], np.float32)
        weights /= np.linalg.norm(weights)
        fused, share = np.zeros(len(self.route), np.float32), np.float32(self.tuning.habit)
        for weight, (name, z) in zip(weights, self.z.items(), strict=True):
            fused += weight * (z - share * self.habit[name])
        return fused

    def is_still(self) -> bool:
        """Whether this frame only repeats the last one that counted."""
        pairs = ((z, self.history[name].frame()) for name, z in self.z.items())
        return all(now @ then > STILL * np.sqrt((now @ now) * (then @ then)) for now, then in pairs)

    def strongest(self, spot: int) -> str:
        return max(self.z, key=lambda name: self.weights[name] * self.z[name][spot])

    def learn(self, spot: int, belief: float) -> None:
        """Keep this frame, which was taken at `spot` with probability `belief`."""
        self.track.push(np.array([spot, belief]))
        spots, beliefs = self.track.buffer.T
        rate = np.float32(1 / (min(self.track.pushed, HABIT_FRAMES) + 10))
        here = slice(max(spot - 2, 0), spot + 3)
        for name, history in self.history.items():
            history.push(self.z.get(name, 0.0))
            if name not in self.z:
                continue
            step = rate * (self.z[name] - self.habit[name])
            step[here] *= 1 - belief
            self.habit[name] += step
            along = history.buffer[np.arange(FRAMES), spots.astype(int)].clip(-2, 10)
            record = (along @ beliefs + PRIOR_RECORD * PRIOR_FRAMES) / (
                beliefs.sum() + PRIOR_FRAMES
            )
            self.weights[name] = max(record / PRIOR_RECORD, 0.1) ** self.tuning.trust
