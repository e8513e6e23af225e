"""The code for a GPU, on a machine that has none.

To torch, "cpu:0" is the CPU. To this package it is a GPU, so its modules run in torch and in
float16. Each call is repeated on the device "meta", where a tensor that was left behind shows.
"""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from support import PLACES
from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.networks import cuda
from vpr_ros.networks.head import Head, OfTokens
from vpr_ros.retrieval.regions import RegionIndex
from vpr_ros.settings import Compute
from vpr_ros.techniques import registry


class OneDevice(TorchDispatchMode):
    """As on CUDA, only single numbers may come from another device."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
        assert len({x.device for x in tensors if x.dim()}) <= 1, f"{operation} mixes devices"
        return operation(*arguments, **(options or {}))


def run_elsewhere(module, *inputs):
    module = deepcopy(module).to("meta")
    inputs = [torch.tensor(each).to("meta") for each in inputs]
    with OneDevice(), torch.no_grad():
        assert all(output.is_meta for output in module(*inputs))


@pytest.fixture
def ran_on_gpu(monkeypatch):
    """The precision of each module that has run, by its name."""
    ran, call = {}, cuda.OnDevice.__call__

    def checked(runner, *inputs):
        run_elsewhere(runner.module, *inputs)
        ran[type(runner.module).__name__] = {p.dtype for p in runner.module.parameters()}
        return call(runner, *inputs)

    monkeypatch.setattr(cuda, "working_gpu", lambda required: "cpu:0")
    monkeypatch.setattr(cuda.OnDevice, "__call__", checked)
    return ran


def test_a_tensor_on_the_wrong_device_is_noticed():
    class Forgetful(torch.nn.Module):
        def forward(self, x):
            return (x @ torch.ones(3, 3),)

    with pytest.raises(AssertionError, match="mixes devices"):
        run_elsewhere(Forgetful(), np.ones((3, 3), np.float32))


def test_float16_gives_what_float32_and_the_cpu_give(street_map, day_images, ran_on_gpu):
    computes = Compute(device="cpu"), Compute(precision="float32"), Compute()
    cpu, exact, gpu = (
        Localizer(Map(street_map), compute=compute).score(day_images[7]) for compute in computes
    )
    for other, agreement in (exact, 0.995), (cpu, 0.97):  # the CPU's int8 is the roughest
        assert np.corrcoef(other.scores["sce"], gpu.scores["sce"])[0, 1] > agreement
        ours, theirs = (each.consensus(np.arange(PLACES)).score for each in (gpu, other))
        assert ours.argmax() == 7 and np.corrcoef(ours, theirs)[0, 1] > agreement
    precisions = {"OfImage": {torch.float16}, "OfTokens": {torch.float32}, "NearestPatches": set()}
    assert ran_on_gpu == precisions


def test_a_trained_head_stays_on_its_device():
    run_elsewhere(OfTokens(Head(64, (24, 24), 4)), np.ones((576, 64), np.float16))


def test_regions_score_as_on_the_cpu(ran_on_gpu):
    vectors = np.random.default_rng(0).random((70, 20, 32), np.float32)
    cpu, gpu = (RegionIndex(RegionIndex.encode(vectors), device) for device in ("cpu", "cpu:0"))
    assert gpu.scores(vectors[3]) == pytest.approx(cpu.scores(vectors[3]))
    assert "BestRegions" in ran_on_gpu


def test_other_threads_use_the_gpu_that_the_process_chose(monkeypatch):
    monkeypatch.setattr(cuda, "_fault", lambda: "")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    technique = registry.create("hog", {}, Compute())
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)  # as in a new thread
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: technique.device).result() == torch.device("cuda", 3)
