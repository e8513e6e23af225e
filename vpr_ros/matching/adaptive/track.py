"""How well a waypoint is supported by the current frame, and by the track that led to it."""

from typing import NamedTuple

import numpy as np

from vpr_ros.matching.adaptive.belief import MAX_STEP, SPEEDS, Belief
from vpr_ros.matching.adaptive.calibration import Mode
from vpr_ros.matching.adaptive.conditions import Conditions
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, SAFE_RADIUS, TINY
from vpr_ros.matching.adaptive.features import Features, FrameFeatures, PeakFeatures, TrackFeatures
from vpr_ros.matching.adaptive.sensor_model import Measurement
from vpr_ros.matching.adaptive.support import Zones, compressed, support_of
from vpr_ros.matching.adaptive.track_history import TrackHistory
from vpr_ros.matching.route import Route

SAME_TRACK_PRIOR = 0.6  # a match that was less likely before the frame inherits less of the past
EVIDENT_RADIUS = 1  # steps from the match, within which the frame must show it


class Assessment(NamedTuple):
    mode: Mode
    features: Features
    history: TrackHistory
    evidence: float  # compressed, of this frame within EVIDENT_RADIUS
    prior_near: float  # the probability of being within RIGHT_RADIUS, before the frame
    posterior_safe: float  # and of being within SAFE_RADIUS, after it


class Track:
    def __init__(self, route: Route) -> None:
        self.route = route
        self.previous = self.current = TrackHistory()
        self.previous_waypoint = self.current_waypoint = 0  # the matches of those two
        self.conditions = Conditions()
        self.novelty = 0.0
        self.frames_since_previous = self.skipped_frames = 0

    def begin_view(self, novelty: float) -> None:
        """Until this is called again, each frame replaces the last. `novelty` is from 0 to 1."""
        self.previous, self.previous_waypoint = self.current, self.current_waypoint
        self.novelty = novelty
        self.frames_since_previous, self.skipped_frames = 1 + self.skipped_frames, 0

    def skip(self) -> None:
        """A frame with nothing in it passes."""
        self.skipped_frames += 1

    def assess(
        self,
        waypoint: int,
        offset: float,
        prior: Belief,
        posterior: Belief,
        measurement: Measurement,
    ) -> Assessment:
        """The two beliefs and the measurement are over the same waypoints."""
        distance = np.abs(self.route.steps_to(waypoint, posterior.waypoints))
        zones = Zones.of(distance)
        prior_near = prior.mass[zones.near].sum()
        posterior_safe = posterior.mass[~zones.elsewhere].sum()
        by_speed = posterior.mass[zones.near].sum(axis=0) + TINY
        standing = by_speed[SPEEDS == 0].sum() / by_speed.sum()

        position = self.route.position[waypoint] + offset
        support = support_of(measurement, zones)
        previous = self._previous_beside(waypoint)
        history = previous.advanced(position, support, self.novelty, standing)
        self.current = history = history.scaled(self._same_track(previous, waypoint, prior_near))
        self.current_waypoint = waypoint

        return Assessment(
            mode="plain" if measurement.consensus is None else "reranked",
            features=Features(
                TrackFeatures.of(history, self.conditions, posterior_safe),
                FrameFeatures.of(history, posterior_safe),
                PeakFeatures.of(support, posterior, zones),
            ),
            history=history,
            evidence=compressed(measurement.evidence[distance <= EVIDENT_RADIUS].max()),
            prior_near=prior_near,
            posterior_safe=posterior_safe,
        )

    def learn(self, accepted: bool) -> None:
        """From the first frame of a view."""
        support = self.current.current if accepted else None
        self.conditions = self.conditions.updated(self.novelty, support)

    def relocate(self, waypoint: int) -> None:
        """The current frame is known to be at `waypoint`. A track that was elsewhere ends."""
        if self.route.distance(waypoint, self.current_waypoint) > SAFE_RADIUS:
            self.previous = self.current = TrackHistory(self.route.position[waypoint])
            self.previous_waypoint = self.current_waypoint = waypoint

    def _previous_beside(self, waypoint: int) -> TrackHistory:
        """The history so far. If it came by a branch, it is moved to the axis of `waypoint`."""
        before = self.previous_waypoint
        along_axis = self.route.position[waypoint] - self.route.position[before]
        shift = along_axis - self.route.steps_to(before, waypoint)
        return self.previous._replace(position=self.previous.position + shift)

    def _same_track(self, previous: TrackHistory, waypoint: int, prior_near: float) -> float:
        """How far the match goes on from the last one, and so inherits its past. From 0 to 1."""
        reach = RIGHT_RADIUS + MAX_STEP * self.frames_since_previous
        if abs(self.route.position[waypoint] - previous.position) > reach:
            return 0.0  # a rival may have been likely too, but the past was not its own
        return min(prior_near / SAME_TRACK_PRIOR, 1)
