import json
import os
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from support import PLACES, ROOT, VPR, linked, localize, refusal, vpr
from vpr_ros.benchmarks.baselines import cohog_by_pairs
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Map
from vpr_ros.retrieval.regions import RegionIndex
from vpr_ros.retrieval.retriever import share_of_cores
from vpr_ros.settings import Compute, Settings, read_sections
from vpr_ros.sources.folder import image_files
from vpr_ros.sources.opening import open_source
from vpr_ros.techniques import registry
from vpr_ros.techniques.base import Technique, described
from vpr_ros.techniques.model import Placeholder


def recall(scores, tolerance=2):
    """The mean of Recall@1 to Recall@10. On so few frames, Recall@1 alone swings with noise."""
    ranked = np.argsort(-scores, axis=1)[:, :10]
    right = np.abs(ranked - np.arange(len(scores))[:, None]) <= tolerance
    return np.logical_or.accumulate(right, axis=1).mean()


def corridor_scores(data, tmp_path, name, every=1):
    """Ours and VPR-Bench's."""
    corridor = data / "corridor"
    sources = [
        linked(image_files(corridor / part)[::every], tmp_path / part) for part in ("ref", "query")
    ]
    map = build_map(open_source(sources[0]), tmp_path / "map", registry.recipe("paper", [name]))
    observed = Localizer(map, compute=Compute(threads=1)).score_all(open_source(sources[1]).frames)
    theirs = np.load(corridor / "vpr_bench_scores" / f"{name}.npy")[::every, ::every]
    return np.array([frame.scored.scores[name] for frame in observed]), theirs


def test_hog_agrees_with_vpr_bench(data, tmp_path):
    ours, theirs = corridor_scores(data, tmp_path, "hog")
    assert np.abs(ours - theirs).max() <= 0.01


@pytest.mark.slow
def test_cohog_agrees_with_vpr_bench(data, tmp_path):
    ours, theirs = corridor_scores(data, tmp_path, "cohog")
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] >= 0.95
    assert recall(ours) == pytest.approx(recall(theirs), abs=0.03)


@pytest.mark.slow
def test_calc_trains_itself_to_the_recall_of_vpr_bench(data, tmp_path):
    ours, theirs = corridor_scores(data, tmp_path, "calc")
    assert recall(ours) >= recall(theirs)


@pytest.mark.slow
def test_netvlad_finds_at_least_what_vpr_bench_finds(data, tmp_path):
    """On every fourth frame, where only the very same index is within the tolerance."""
    ours, theirs = corridor_scores(data, tmp_path, "netvlad", every=4)
    assert recall(ours, tolerance=0) >= recall(theirs, tolerance=0)
    assert "ImageNet VGG-16" in vpr("map", "info", tmp_path / "map")


def test_calc_takes_a_weights_file(day, tmp_path):
    trained = build_map(open_source(day), tmp_path / "a", {"calc": {"steps": 10}})
    save_file(
        {k: np.array(v) for k, v in trained.arrays("calc/state").items()},
        file := tmp_path / "w.safetensors",
    )
    loaded = build_map(open_source(day), tmp_path / "b", {"calc": {"checkpoint": str(file)}})
    assert np.array_equal(trained.arrays("calc")["codes"], loaded.arrays("calc")["codes"])


def test_cohog_equals_float64_and_survives_a_blank_image(day_images):
    cohog = registry.create("cohog", {}, Compute())
    vectors = np.stack(
        [cohog.describe(cohog.extract(i)).vector for i in [*day_images[:4], 0 * day_images[0]]]
    )
    index = RegionIndex(RegionIndex.encode(vectors), cohog.device_name)
    regions = np.abs(vectors)
    expected = cohog_by_pairs(regions[0], vectors[0].sum(1) > 0, regions)
    assert index.scores(vectors[0]) == pytest.approx(expected, abs=0.003)
    assert not index.scores(vectors[4]).any()


NETWORK = "nn.Sequential(nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.LayerNorm(192)).eval()"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["onnx", "pt2", "hub"])
def test_a_model_is_a_technique_by_configuration_but_never_by_a_map(kind, day, tmp_path):
    (tmp_path / "hubconf.py").write_text(
        f"from torch import nn\ndef tiny():\n    return {NETWORK}\n"
    )
    network, example = (
        torch.hub.load(str(tmp_path), "tiny", source="local"),
        (torch.rand(1, 3, 64, 64),),
    )
    settings = {"file": str(file := tmp_path / f"tiny.{kind}")}
    if kind == "onnx":
        torch.onnx.export(network, example, file, verbose=False)
    elif kind == "pt2":
        torch.export.save(torch.export.export(network, example), file)
    else:
        settings = {"hub": str(tmp_path), "entry": "tiny"}
    config, map = tmp_path / "models.yaml", tmp_path / "map"
    config.write_text(
        json.dumps({"mine": {"type": "model", "width": 64, "height": 64, **settings}})
    )
    vpr("map", "build", day, "--out", map, "--techniques", "mine", "--config", config)
    result = localize(map, day, tmp_path / "out.csv", "--config", config, "--matcher", "single")
    assert list(result["place"]) == list(range(PLACES)) and set(result["technique"]) == {"mine"}

    database = Database(map, writable=True)
    manifest = database.get("manifest")
    manifest["techniques"]["mine"]["settings"] |= settings
    with database.transaction():
        database.put("manifest", manifest)
        database.put("recipe", {"mine": {"type": "model", **settings}})
    assert "A map never supplies them" in refusal("localize", map, day, "--out", tmp_path / "x.csv")
    assert "A map never supplies them" in refusal("map", "update", map)


@pytest.mark.parametrize("name", read_sections(ROOT / "config" / "models.yaml"))
def test_a_ready_model_gets_the_call_and_the_input_that_its_section_names(
    name, day_images, tmp_path
):
    """A local hub repository stands in for its authors'."""
    section = read_sections(ROOT / "config" / "models.yaml")[name]
    (tmp_path / "hubconf.py").write_text(
        "".join(f"from {name} import unused\n" for name in section.get("unused_imports", []))
        + f"from torch import nn\ndef {section['entry']}(**arguments):\n"
        f"    assert arguments == {section.get('arguments', {})!r}\n"
        "    return nn.DataParallel(nn.Identity())\n"
    )
    model = registry.create(name, section | {"hub": str(tmp_path)}, Compute())
    assert isinstance(model.run, torch.nn.Identity)
    assert not any(isinstance(module, Placeholder) for module in sys.modules.values())
    assert re.fullmatch(r"[\w-]+/[\w-]+", section["hub"])
    assert model.extract(day_images[0]).shape == (1, 3, *model.size[::-1])


def test_heavy_techniques_share_the_cores(street_map, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    map = Map(street_map)
    map.techniques |= {name: {"settings": {}} for name in ("netvlad", "calc")}
    assert [share_of_cores(map, name, [*map.techniques]) for name in map.techniques] == [4, 1, 4, 1]
    assert share_of_cores(map, "sce", ["sce", "hog"]) == 8


def test_the_plug_in_of_the_docs_works(day, tmp_path):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "techniques.md").read_text(), re.S)[1]
    (tmp_path / "thumbnail.py").write_text(code)
    (info := tmp_path / "thumbnail-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: thumbnail\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        textwrap.dedent("""
        [vpr_ros.techniques]
        thumbnail = thumbnail:Thumbnail
        """)
    )
    env = os.environ | {"PYTHONPATH": f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"}
    command = [*VPR, "eval", day, day, "--techniques", "thumbnail", "--json", tmp_path / "r.json"]
    subprocess.run(command, env=env, check=True)
    assert json.loads((tmp_path / "r.json").read_text())["methods"]["thumbnail"]["recall@1"] == 1


def test_a_technique_may_give_tensors_as_in_the_first_release():
    class Doubling(Technique):
        def extract(self, image):
            return 2 * torch.tensor(image, device=self.device).bfloat16().requires_grad_()

    technique = Doubling(Settings(), Compute())
    assert described(technique, technique.extract(np.ones((1, 2)))).vector.tolist() == [2, 2]
