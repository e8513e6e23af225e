"""The GPS fix of a match, and what a map's fixes add to the uncertainty of its poses."""

import math
from dataclasses import replace

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.gps import ENU, Fix
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map

COURSE_RADIANS = np.radians(30)  # by which a heading may differ from the course between fixes
ANY_HEADING = math.pi / math.sqrt(3)  # the standard deviation of an angle that is not known


def with_fix(map: Map, match: Match, is_ordered: bool) -> Match:
    """For an accepted match. `is_ordered` is false if the map's places have no course."""
    place = map.place(match.place)
    if not (place.fix and match.estimate):
        return replace(match, fix=place.fix)
    if place.frame_id != ENU or not map.projection:
        return replace(match, fix=_near(place, place.fix, match.estimate))
    covariance = match.estimate.covariance + _covariance(place.fix, is_ordered)
    fix = map.projection.fix(match.estimate.pose.position)
    return replace(
        match,
        estimate=match.estimate._replace(covariance=covariance),
        fix=fix._replace(sigma=_sigma(covariance)),
    )


def _near(place: Place, fix: Fix, estimate: Estimate) -> Fix:
    """The place's own fix, as the frame of its pose may be turned any way against north."""
    assert place.pose
    distance = math.dist(place.pose[:3], estimate.pose.position)
    return Fix(*fix[:3], sigma=math.hypot(fix.sigma, distance, _sigma(estimate.covariance)))


def _covariance(fix: Fix, is_ordered: bool) -> Array:
    heading = 0 if fix.orientation else COURSE_RADIANS if is_ordered else ANY_HEADING
    return np.diag([*fix.variances(), 0, 0, heading**2])


def _sigma(covariance: Array) -> float:
    """Along the ground, in the least certain direction."""
    return math.sqrt(np.linalg.eigvalsh(covariance[:2, :2]).max())
