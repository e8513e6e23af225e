"""What the pipeline passes from one stage to the next."""

import numpy as np
import pytest

from support import PLACES, STEP, agreeing
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.sources.keyframes import Motion


@pytest.fixture
def pipeline(light_map):
    map = Map(light_map)
    return lambda **settings: Pipeline(map, Route.of(map), ["hog"], MatchSettings(**settings))


def view(position, peak=12, consensus=None):
    noise = np.random.default_rng(round(10 * position)).standard_normal(PLACES)
    scores = noise + peak * np.exp(-0.5 * (np.arange(PLACES) - position) ** 2)
    return Scored({"hog": scores.astype(np.float32)}, consensus)


def drive(pipeline, positions, travel=None):
    return [pipeline.locate_now(view(position), Motion(travel)) for position in positions]


def test_only_an_accepted_match_has_a_pose_and_that_lies_between_places(pipeline):
    running = pipeline()
    match = drive(running, np.arange(5.5, 15))[-1]
    assert match.accepted and match.estimate.covariance.shape == (6, 6)
    assert match.estimate.pose.position[0] == pytest.approx(14.5 * STEP, abs=0.2 * STEP)
    nowhere = running.locate_now(view(30, peak=0), Motion())
    assert nowhere.place >= 0 and not nowhere.accepted and nowhere.estimate is None


def test_time_that_starts_again_clears_the_history(pipeline):
    drive(running := pipeline(), range(20, 30))
    again = running.locate_now(view(5), Motion(restarted=True))
    assert again.confidence == drive(pipeline(), [5])[0].confidence


def test_the_odometry_reaches_the_matcher(pipeline):
    agreeing, contradicting = (drive(pipeline(), range(5, 12), m)[-1] for m in (STEP, 2 * STEP))
    assert (
        agreeing.speed == pytest.approx(1, abs=0.1) and contradicting.speed > agreeing.speed + 0.1
    )


@pytest.mark.parametrize("rerank", [False, True])
def test_the_consensus_counts_only_if_reranking_is_on(pipeline, rerank):
    scored = view(10, peak=3, consensus=lambda places: agreeing(np.where(places == 30, 0.5, 0.01)))
    match = pipeline(rerank=rerank).locate_now(scored, Motion())
    assert (match.reranked, abs(match.place - 30) <= 1) == (rerank, rerank)
