import json
import shutil
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file, save_file

from support import PLACES, ROOT, VPR, linked, localize, refusal, vpr
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import image_files
from vpr_ros.techniques import registry
from vpr_ros.training.examples import Examples

SHORT = ["--epochs", "3", "--rerank-epochs", "1", "--steps", "4", "--views", "2"]


@pytest.fixture(scope="module")
def trained(light_map, tmp_path_factory):
    file = tmp_path_factory.mktemp("training") / "head.safetensors"
    return file, vpr("train", light_map, "--out", file, *SHORT)


def test_a_map_keeps_the_trained_head_and_no_longer_needs_the_file(trained, day, dusk, tmp_path):
    file, log = trained
    assert "stage 1, epoch 3" in log and "stage 2, epoch 1" in log
    assert load_file(file)["sce.q.weight"].any()
    copy = shutil.copy(file, tmp_path)
    assert "trained" in vpr(
        "map", "build", day, "--out", tmp_path / "map", "--set", f"sce.checkpoint={copy}"
    )
    (tmp_path / file.name).unlink()
    assert (
        abs(localize(tmp_path / "map", dusk, tmp_path / "r.csv")["place"] - range(PLACES)).max()
        <= 2
    )
    assert "exists already" in refusal("train", day, "--out", file)


def test_a_killed_run_resumes_to_the_same_weights(trained, light_map, tmp_path):
    command = ["train", light_map, "--out", file := tmp_path / "head.safetensors", *SHORT]
    with subprocess.Popen([*VPR, *command]) as process:
        while not (tmp_path / "head.safetensors.resume").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert "other data or settings" in refusal(*command, "--seed", 1)
    assert "resuming after epoch" in vpr(*command)
    torch.testing.assert_close(load_file(file), load_file(trained[0]), atol=1e-4, rtol=0)


def test_no_epochs_give_the_training_free_model(day, dusk, tmp_path):
    vpr(
        "train",
        day,
        "--out",
        file := tmp_path / "h.safetensors",
        "--epochs",
        0,
        "--clusters",
        64,
        "--rerank-epochs",
        0,
    )
    scores = []
    for name, more in (("a", []), ("b", ["--set", f"sce.checkpoint={file}"])):
        vpr("map", "build", day, "--out", tmp_path / name, *more)
        scores.append(
            localize(tmp_path / name, dusk, tmp_path / "r.csv", "--matcher", "single")["place"]
        )
    assert abs(scores[0] - scores[1]).max() <= 1 and (scores[0] == scores[1]).mean() >= 0.9


@pytest.mark.slow
def test_two_processes_train_together(trained, light_map, tmp_path):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [VPR[1], "train", light_map, "--out", file := tmp_path / "head.safetensors", *SHORT]
    log = subprocess.run(
        [*torchrun, *command, "--device=cpu"], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert log.count("stage 2, epoch 1") == 1
    assert not torch.equal(load_file(file)["sce.q.weight"], load_file(trained[0])["sce.q.weight"])


def test_folders_of_places_and_geotags_say_what_is_the_same_place(day, tmp_path):
    files = image_files(day)
    (places := tmp_path / "places").mkdir()
    for index in range(5):
        linked(files[3 * index : 3 * index + 3], places / f"place {index}")
    examples = Examples([places])
    assert list(examples.positives(4)) == [3, 5] and list(examples.validation) == [9, 10, 11]

    for part, north in (("database", 0), ("queries", 8)):
        (folder := tmp_path / "city" / part).mkdir(parents=True)
        for index in range(5):
            (folder / f"@{100 * index}@{north}@17@T@@@@@90@@@@@@.jpg").symlink_to(files[index])
    assert list(Examples([tmp_path / "city"]).positives(1)) == [6]
    assert "stage 1" in vpr(
        "train", tmp_path / "city", places, "--out", tmp_path / "h.safetensors", *SHORT
    )


def test_the_schedule_of_the_paper_reaches_the_optimizer(light_map, tmp_path, monkeypatch):
    step, groups = torch.optim.Adam.step, []

    def spied(optimizer, *arguments):
        groups.append(dict(optimizer.param_groups[0]))
        return step(optimizer, *arguments)

    monkeypatch.setattr(torch.optim.Adam, "step", spied)
    short = [
        "--epochs",
        "6",
        "--patience",
        "6",
        "--rerank-epochs",
        "1",
        "--steps",
        "1",
        "--views",
        "1",
        "--batch",
        "2",
    ]
    config = ROOT / "config" / "train_paper.yaml"
    vpr("train", light_map, "--out", tmp_path / "h.safetensors", "--config", config, *short)
    assert [group["lr"] for group in groups] == pytest.approx([0.05] * 5 + [0.015, 0.0005])
    assert (groups[0]["weight_decay"], groups[0]["betas"][0]) == (0.001, 0.9)


def test_a_checkpoint_of_the_first_release_loads(day, tmp_path):
    """The file lists the tensors that this release wrote for one cluster. The values are random."""
    shapes = json.loads((ROOT / "test" / "training" / "checkpoint-0.1.0.json").read_text())
    torch.manual_seed(0)
    tensors = {name: 0.1 * torch.rand(shape) for name, shape in shapes.items()}
    fingerprint = registry.create("sce", {}, Compute()).weights
    tensors["backbone"] = torch.tensor(list(fingerprint.encode()), dtype=torch.uint8)
    save_file(tensors, file := tmp_path / "head.safetensors")
    source = linked(image_files(day)[:3], tmp_path / "three")
    vpr("map", "build", source, "--out", tmp_path / "map", "--set", f"sce.checkpoint={file}")
    stored = Map(tmp_path / "map").arrays("sce/state")
    for name in shapes.keys() - {"backbone"}:
        assert stored[f"head.{name}"].ravel() == pytest.approx(tensors[name].ravel(), abs=1e-3)
