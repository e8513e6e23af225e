"""A GPU gives what a CPU gives."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from support import PLACES, localize, vpr
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map
from vpr_ros.mapping.loops.finder import LoopFinder
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute
from vpr_ros.sources.opening import open_source

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

CPU, CUDA = Compute(device="cpu"), Compute(device="cuda")


def on_both(map):
    return [Localizer(map, compute=compute) for compute in (CPU, CUDA)]


def test_scores_agree(day, day_images, tmp_path):
    recipe = {"sce": {}, "hog": {}, "cohog": {}, "calc": {"steps": 10}, "netvlad": {}}
    map = build_map(open_source(day), tmp_path / "map", recipe, CUDA)
    cpu, cuda = (localizer.score(day_images[7]).scores for localizer in on_both(map))
    for name in recipe:
        assert np.corrcoef(cpu[name], cuda[name])[0, 1] > 0.97, name


@pytest.mark.parametrize("candidates", [1, 31, PLACES])
def test_consensus_is_the_same(street_map, day_images, candidates):
    cpu, cuda = on_both(Map(street_map))
    for image in day_images[:3]:
        query, places = cpu.retrievers["sce"].observe(image).local, np.arange(candidates)
        expected = np.array(cpu.reranker.score(query, places))
        assert np.array(cuda.reranker.score(query, places)) == pytest.approx(expected, abs=1e-5)


def test_threads_get_their_own_results_on_the_chosen_gpu(street_map, day_images):
    with torch.cuda.device(last := torch.cuda.device_count() - 1):
        retriever = Localizer(Map(street_map), compute=CUDA).retrievers["sce"]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(retriever.observe, day_images))
    assert retriever.technique.device == torch.device("cuda", last)
    for image, seen in zip(day_images, together, strict=True):
        assert seen.scores == pytest.approx(retriever.observe(image).scores, abs=1e-5)


def test_loops_lead_to_the_map(street_map, dusk):
    finder = LoopFinder(Map(street_map), compute=CUDA.side_by_side())
    loops = [loop for loop in finder.run(open_source(dusk)) if loop]
    assert len(loops) > 0.7 * PLACES
    assert all(abs(loop.frame.id - loop.earlier.id) <= 2 for loop in loops)


@pytest.mark.parametrize("blocks", [0, 2])
def test_a_model_trained_in_mixed_precision_works_on_a_cpu(day, dusk, tmp_path, blocks):
    head, map = tmp_path / "h.safetensors", tmp_path / "map"
    log = vpr("train", day, dusk, "--out", head, "--epochs=2", "--blocks", blocks, "--device=cuda")
    options = log.partition("--out MAP")[2].split()
    assert options, log
    vpr("map", "build", day, "--out", map, *options, "--device=cpu")
    assert localize(map, dusk, tmp_path / "r.csv", "--device=cpu")["accepted"].mean() > 0.8
