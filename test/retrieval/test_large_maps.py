"""A map of more than SMALL_MAP places is searched through its index, and never as a whole."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import PLACES, STEP
from vpr_ros.benchmarks.recall import exact_scores
from vpr_ros.common import arrays, scores
from vpr_ros.common.scores import Shortlist
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import extend_map
from vpr_ros.mapping.loops.finder import LoopFinder
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import NONE, Route
from vpr_ros.retrieval import cells, index
from vpr_ros.retrieval.index import CosineIndex
from vpr_ros.sources.opening import open_source


@pytest.fixture(autouse=True)
def as_the_largest_maps(monkeypatch):
    """Rows are read from the file, and a query looks into a third of the cells."""
    monkeypatch.setattr(arrays, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(cells, "SEARCHED_PLACES", 1000)


@pytest.fixture(scope="module")
def frames(dusk):
    return list(open_source(dusk).frames)


def test_it_finds_the_best_place_of_exact_search(large_map, frames):
    localizer = Localizer(Map(large_map))
    for name, retriever in localizer.retrievers.items():
        seen = [retriever.observe(localizer.map.prepare(f.load())) for f in frames[::8]]
        table = exact_scores(localizer.map.arrays(name), [each.vector for each in seen])
        for each, exact in zip(seen, table, strict=True):
            assert each.scores.best[0] == exact.argmax()
            others = np.array([2999, 5, 6, 7, 1500, 5])
            assert each.scores[others] == pytest.approx(exact[others], abs=1e-5)


def test_a_map_of_format_1_has_no_cells_and_is_searched_all_the_same(large_map):
    stored = Map(large_map).arrays("hog")
    older = CosineIndex({key: stored[key] for key in ("codes", "scales", "axes", "axes_scales")})
    assert older.scores(older.vector(17)).best[0] == 17


def test_a_drive_is_tracked_from_a_few_of_the_places(large_map, frames, monkeypatch):
    localizer, read = Localizer(Map(large_map)), []
    gather = index.gather
    monkeypatch.setattr(index, "gather", lambda a, rows: read.append(len(rows)) or gather(a, rows))
    matches = [match for _, match in localizer.run(frames)]
    accepted = [(at, match.place) for at, match in enumerate(matches) if match.accepted]
    assert len(accepted) > 0.8 * PLACES and all(abs(at - place) <= 2 for at, place in accepted)
    assert sum(read) / len(frames) / len(localizer.techniques) < 1000


@pytest.mark.parametrize("matcher", ["single", "music", "seqslam", "mpf"])
def test_published_matchers_work_too(large_map, frames, matcher):
    localizer = Localizer(Map(large_map), MatchSettings(matcher=matcher, candidates=10))
    places = np.array([match.place for _, match in localizer.run(frames[:16])])
    assert np.mean(np.abs(places - np.arange(16)) <= 2) >= 0.8


def test_new_places_are_appended_to_the_index_and_surveyed(large_map, street, tmp_path):
    before = Map(shutil.copytree(large_map, tmp_path / "map"))
    after = extend_map(before.path, street.drive(STEP * np.arange(10, 25) + 0.2))
    for key in ("centres", "cell", "reduced"):
        old, new = (each.arrays("sce")[key] for each in (before, after))
        assert np.array_equal(old, new[: len(old)])
    sce = CosineIndex(after.arrays("sce"))
    assert sce.scores(sce.vector(len(before) + 3)).best[0] == len(before) + 3
    route = Route.of(after)
    revisited = route.revisits[len(before) :, 0]
    is_found = revisited != NONE
    assert route.leads_on[len(before) : -1].all() and is_found.mean() > 0.5
    assert np.abs(revisited - np.arange(10, 25))[is_found].max() <= 2


def test_a_removed_place_is_not_found(large_map):
    stored = {key: np.array(array) for key, array in Map(large_map).arrays("hog").items()}
    query = CosineIndex(stored).vector(17)
    for key in ("codes", "scales", "reduced", "cell"):  # as `vpr map remove` leaves it
        stored[key][17] = 0
    assert 17 not in CosineIndex(stored)._search.nearest(query.astype(np.int8), 3000)


def test_an_index_grows_in_place(large_map):
    stored = Map(large_map).arrays("hog")
    rows = ("codes", "scales", "reduced", "cell")
    growing = CosineIndex(stored | {key: np.array(stored[key][:2500]) for key in rows})
    query = CosineIndex(stored).vector(2900)
    assert growing.scores(query).best.max() < 2500
    growing.grow(stored)
    assert growing.scores(query).best[0] == 2900


def test_loops_lead_to_it(large_map, dusk):
    source = open_source(dusk)
    source = replace(source, frames=list(source.frames)[:20])
    loops = [loop for loop in LoopFinder(Map(large_map)).run(source) if loop]
    assert len(loops) > 12 and all(abs(loop.frame.id - loop.earlier.id) <= 2 for loop in loops)


@given(st.integers(0, 1000))
def test_shortlists_that_are_joined_and_selected_equal_the_arrays(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.random(5000, np.float32), rng.random(30, np.float32)
    whole, kept = np.append(first, second), rng.permutation(5030)[:4000]
    row_of = np.full(5030, NONE)
    row_of[kept] = np.arange(len(kept))
    joined = scores.joined(Shortlist(5000, arrays.top(first, 100), first.take, first.copy), second)
    selected = scores.selected(joined, kept, row_of.take)
    for rows in rng.integers(4000, size=(3, 50)):
        assert np.array_equal(selected[rows], whole[kept][rows])
    assert np.array_equal(scores.everywhere(selected), whole[kept])
    assert whole[kept].argmax() in selected.best


def test_descriptors_that_all_resemble_each_other_are_found_too():
    """As the published HOG's, which are not centred."""
    rng = np.random.default_rng(0)
    vectors = 1 + 0.05 * rng.standard_normal((2100, 30)) @ rng.standard_normal((30, 300))
    queries = vectors[::100] + rng.standard_normal((21, 300))
    stored = CosineIndex.encode(vectors)
    index = CosineIndex(stored)
    for query, exact in zip(queries, exact_scores(stored, queries), strict=True):
        found = index.scores(query)
        assert found.best[0] == scores.everywhere(found).argmax() == exact.argmax()


@pytest.mark.parametrize("cameras", [2, 3, 4])
def test_the_sample_has_places_of_each_camera(cameras):
    for count in (2049, 5000, 100_000, 1_000_000):
        sample = scores.sample_of(count)
        assert np.bincount(sample % cameras, minlength=cameras).min() > len(sample) / cameras / 2
