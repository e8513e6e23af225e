"""How well a waypoint is supported by the current frame, and by the track that led to it."""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.matching.adaptive.belief import SPEEDS, Belief
from vpr_ros.matching.adaptive.constants import HIGH_CONSENSUS, SAFE_RADIUS, TINY
from vpr_ros.matching.adaptive.features import Features, FrameFeatures, PeakFeatures, TrackFeatures
from vpr_ros.matching.adaptive.sensor_model import Measurement
from vpr_ros.matching.adaptive.support import Zones, compressed, support_of
from vpr_ros.matching.adaptive.track_history import TrackHistory
from vpr_ros.matching.route import NONE, Route

SAME_TRACK_PRIOR = 0.6  # a match that was less likely before the frame inherits less of the past

# What it takes for a frame to confirm the match, short of a high consensus.
MIN_EVIDENCE = 0.9  # compressed; about two standard deviations
EVIDENT_RADIUS = 1  # steps from the match, within which the frame must show that
MIN_SHARE_OF_MEAN = 0.55  # of the track's mean evidence
MIN_CONSENSUS = 0.01  # below this, NCGM sees nothing in common
MIN_POSTERIOR = 0.8  # the filter is too sure of itself, so its doubt counts
MAX_STALL = 2.5  # new views at one place. With more, the robot has driven off the map


class Assessment(NamedTuple):
    features: Features
    confirmed: bool  # the frame supports the waypoint, and not only the track before it
    prior: float  # the probability of being near it, before the frame
    posterior: float  # and of not being elsewhere, after it


class Track:
    def __init__(self, route: Route) -> None:
        self.route = route
        self.previous = self.current = TrackHistory()
        self.novelty = 0.0

    def begin_view(self, novelty: float) -> None:
        """Until this is called again, each frame replaces the last. `novelty` is from 0 to 1."""
        self.previous, self.novelty = self.current, novelty

    def assess(
        self,
        waypoint: int,
        offset: float,
        prior: Belief,
        posterior: Belief,
        measurement: Measurement,
    ) -> Assessment:
        """The two beliefs and the measurement are over the same waypoints."""
        distance = self._distances(waypoint, posterior.waypoints)
        zones = Zones.of(distance)
        prior_near = prior.mass[zones.near].sum()
        posterior_safe = posterior.mass[~zones.elsewhere].sum()
        by_speed = posterior.mass[zones.near].sum(axis=0) + TINY
        standing = by_speed[SPEEDS == 0].sum() / by_speed.sum()

        position = self.route.position[waypoint] + offset
        support = support_of(measurement, zones)
        history = self.previous.advanced(position, support, self.novelty, standing)
        self.current = history = history.scaled(min(prior_near / SAME_TRACK_PRIOR, 1))
        confirmed = _confirms(history, measurement, distance, posterior_safe)

        features = Features(
            TrackFeatures.of(history, posterior_safe),
            FrameFeatures.of(history, posterior_safe),
            PeakFeatures.of(support, posterior, zones),
        )
        return Assessment(features, confirmed, prior_near, posterior_safe)

    def relocate(self, waypoint: int) -> None:
        """The current frame is known to be at `waypoint`. A track that was elsewhere ends."""
        position = self.route.position[waypoint]
        if abs(position - self.current.position) > SAFE_RADIUS:
            self.previous = self.current = TrackHistory(position)

    def _distances(self, waypoint: int, others: Array) -> Array:
        """From each of `others` to `waypoint` or the nearest of its revisits, in steps."""
        revisits = self.route.revisits[waypoint]
        visits = self.route.position[[waypoint, *revisits[revisits != NONE]]]
        return np.asarray(np.abs(self.route.position[others] - visits[:, None]).min(axis=0))


def _confirms(
    history: TrackHistory, measurement: Measurement, distance: Array, posterior: float
) -> bool:
    """Whether the frame itself supports the match, which is `distance` (B,) from each waypoint."""
    consensus = history.current.consensus
    if measurement.consensus is not None and consensus < MIN_CONSENSUS:
        return False
    evidence = compressed(measurement.evidence[distance <= EVIDENT_RADIUS].max())
    needed = max(MIN_EVIDENCE, MIN_SHARE_OF_MEAN * history.mean().evidence)
    is_clear = evidence >= needed and posterior >= MIN_POSTERIOR and history.stall <= MAX_STALL
    return bool(is_clear or consensus >= HIGH_CONSENSUS)
