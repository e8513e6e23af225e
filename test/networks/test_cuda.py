"""A GPU gives what a CPU gives."""

import numpy as np
import pytest
import torch

from support import PLACES, localize, vpr
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute
from vpr_ros.sources.opening import open_source

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def on_both(map):
    return [Localizer(map, compute=Compute(device=device)) for device in ("cpu", "cuda")]


def test_scores_agree(day, day_images, tmp_path):
    recipe = {"sce": {}, "hog": {}, "cohog": {}, "calc": {"steps": 10}, "netvlad": {}}
    map = build_map(open_source(day), tmp_path / "map", recipe, Compute(device="cuda"))
    cpu, cuda = (localizer.score(day_images[7]).scores for localizer in on_both(map))
    for name in recipe:
        assert np.corrcoef(cpu[name], cuda[name])[0, 1] > 0.97, name


def test_consensus_agrees(street_map, day_images):
    cpu, cuda = on_both(Map(street_map))
    query, places = cpu.retrievers["sce"].observe(day_images[7]).local, np.arange(PLACES)
    assert np.array(cuda.reranker.score(query, places)) == pytest.approx(
        np.array(cpu.reranker.score(query, places)), abs=0.01
    )


def test_a_head_trained_in_mixed_precision_works_on_a_cpu(day, dusk, tmp_path):
    vpr(
        "train",
        day,
        "--out",
        file := tmp_path / "h.safetensors",
        "--epochs",
        2,
        "--steps",
        4,
        "--device",
        "cuda",
    )
    vpr(
        "map",
        "build",
        day,
        "--out",
        tmp_path / "map",
        "--set",
        f"sce.checkpoint={file}",
        "--device",
        "cpu",
    )
    assert (
        localize(tmp_path / "map", dusk, tmp_path / "r.csv", "--device", "cpu")["accepted"].mean()
        > 0.8
    )
