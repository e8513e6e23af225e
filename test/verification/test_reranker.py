"""Re-ranking makes a difference."""

import numpy as np
import pytest

from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.settings import Compute
from vpr_ros.sources.opening import open_source
from vpr_ros.verification.reranker import Reranker


def test_the_consensus_alone_finds_the_place_among_all_others(street_map, street):
    localizer = Localizer(Map(street_map))
    places = np.random.default_rng(0).permutation(40)
    for place in (5, 20, 33):
        consensus = (
            localizer.score(street.view(1.5 * place, 0.4, dusk=True)).consensus(places).score
        )
        elsewhere = consensus[np.abs(places - place) > 5]
        assert places[consensus.argmax()] == place and consensus.max() > 1.5 * elsewhere.max()


def test_reranking_finds_more_by_night(data, gardens_map):
    def run(**settings):
        localizer = Localizer(Map(gardens_map), MatchSettings(**settings), Compute(threads=1))
        return [m for _, m in localizer.run(open_source(data / "gardens_point/night_right").frames)]

    def recall(rerank):
        matches = run(matcher="single", rerank=rerank)
        return np.mean([abs(match.place - index) <= 2 for index, match in enumerate(matches)])

    without, with_ncgm = recall(False), recall(True)
    print(without, with_ncgm)
    assert with_ncgm >= without + 0.03


@pytest.mark.parametrize("candidates", [1, 17, 50])
def test_threads_do_not_change_the_scores(candidates):
    local = np.random.default_rng(0).integers(-60, 60, (50, 192, 128), np.int8)
    alone, shared = (
        Reranker([local], Compute(device="cpu", threads=threads)).score(
            local[0], np.arange(candidates)
        )
        for threads in (1, 3)
    )
    assert np.array_equal(alone, shared) and alone.score.argmax() == 0
