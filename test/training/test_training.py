import itertools
import json
import re
import shutil
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file, save_file

from support import PLACES, ROOT, VPR, linked, localize, refusal, vpr
from vpr_ros.cli.main import vpr as vpr_command
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.techniques import registry
from vpr_ros.techniques.sce import Sce, SceSettings
from vpr_ros.training.checkpoint import Position, State, save_checkpoint
from vpr_ros.training.datasets import read_groups
from vpr_ros.training.descent import Descent
from vpr_ros.training.examples import OTHER, Example, Examples
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.settings import TrainSettings
from vpr_ros.training.trainer import Trainer

MARGIN = 2  # The synthetic street is so easy that the usual one gives no loss, and no gradient
SHORT = ["--epochs=3", "--rerank-epochs=1", "--steps=4", "--views=2", f"--margin={MARGIN}"]


@pytest.fixture(scope="module")
def driven_twice(street_map, dusk, tmp_path_factory):
    map = shutil.copytree(street_map, tmp_path_factory.mktemp("twice") / "map")
    vpr("map", "extend", map, dusk)
    return map


@pytest.fixture(scope="module")
def trained(driven_twice, tmp_path_factory):
    file = tmp_path_factory.mktemp("training") / "head.safetensors"
    return file, vpr("train", driven_twice, "--out", file, *SHORT)


def losses(log):
    """They show the modules' training, also where the closed form is what is kept."""
    return [float(loss) for loss in re.findall(r"held-out loss ([\d.]+),", log)]


def test_a_map_keeps_the_trained_head_and_no_longer_needs_the_file(trained, day, dusk, tmp_path):
    file, log = trained
    assert "stage 1, epoch 3" in log and "stage 2, epoch 1" in log
    assert "kept: " in log and losses(log)[2] < losses(log)[0]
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


def test_a_killed_run_resumes_to_the_same_weights(trained, driven_twice, tmp_path):
    command = ["train", driven_twice, "--out", file := tmp_path / "head.safetensors", *SHORT]
    with subprocess.Popen([*VPR, *command]) as process:
        while not (tmp_path / "head.safetensors.resume").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    other = CliRunner().invoke(vpr_command, [*map(str, command), "--seed=1"])
    assert other.exit_code == 2 and "other data or settings" in other.output
    log = vpr(*command)
    assert "resuming after epoch" in log and len(resumed := losses(log)) >= 2
    assert resumed == pytest.approx(losses(trained[1])[-len(resumed) :], abs=2e-4)
    torch.testing.assert_close(load_file(file), load_file(trained[0]), atol=1e-4, rtol=0)


def recall(reference, query, folder, *options):
    """Single-frame Recall@1 of sce, without re-ranking."""
    vpr("map", "build", reference, "--out", folder, "--techniques=sce", *options)
    result = localize(folder, query, folder / "r.csv", "--matcher=single", "--no-rerank")
    return np.mean(np.abs(result["place"] - np.arange(len(result["place"]))) <= 1)


def test_a_second_pass_teaches_winter(data, tmp_path):
    def stretch(season, first, last):
        files = image_files(data / "nordland" / season)[first:last]
        return linked(files, tmp_path / f"{season}-{first}")

    passes, file = (
        (stretch("summer", 200, 300), stretch("winter", 210, 310)),
        tmp_path / "h.safetensors",
    )
    log = vpr("train", *passes, "--out", file, "--epochs=1", "--steps=8", "--rerank-epochs=0")
    assert "by the matcher" in log and "kept: " in log
    test = stretch("summer", 800, 880), stretch("winter", 800, 880)
    untrained = recall(*test, tmp_path / "untrained")
    assert recall(*test, tmp_path / "trained", f"--set=sce.checkpoint={file}") >= untrained + 0.15


def test_a_worse_model_is_not_handed_over(street_map, day, dusk, tmp_path):
    """One cluster cannot tell places apart as well as the untrained model's."""
    file, before = tmp_path / "h.safetensors", (street_map / "map.db").read_bytes()
    log = vpr("train", street_map, dusk, "--out", file, "--clusters=1", "--modules=")
    untrained, *trained = map(float, re.findall(r" ([01]\.\d{3})\b", log))
    assert "training did not help" in log and untrained > max(trained)
    assert (street_map / "map.db").read_bytes() == before

    vpr("map", "build", day, "--out", tmp_path / "plain")
    summary = vpr("map", "build", day, "--out", tmp_path / "map", f"--set=sce.checkpoint={file}")
    assert "training-free" in summary
    ours, plain = (Map(tmp_path / name).arrays("sce")["codes"] for name in ("map", "plain"))
    assert np.array_equal(ours, plain)


def test_the_model_of_a_map_is_not_replaced_by_a_worse_one(trained, driven_twice, tmp_path):
    map, file = shutil.copytree(driven_twice, tmp_path / "map"), tmp_path / "h.safetensors"
    vpr("map", "update", map, f"--set=sce.checkpoint={trained[0]}")
    log = vpr("train", map, "--out", file, "--clusters=1", "--modules=")
    assert log.endswith("holds the model as it was: the map's model\n")
    torch.testing.assert_close(load_file(file), load_file(trained[0]))


@pytest.fixture(scope="module")
def two_passes(day, dusk):
    return Examples(
        [
            [
                Example(partial(read_image, file), (1.5 * index, 0), pass_number=pass_number)
                for pass_number, folder in enumerate((day, dusk))
                for index, file in enumerate(image_files(folder))
            ]
        ]
    )


@pytest.fixture
def every_epoch_is_better(monkeypatch):
    """So the last one is kept, and no held-out picture is looked at."""
    falling = itertools.count(0, -1)
    monkeypatch.setattr(Descent, "_held_out_loss", lambda *_: float(next(falling)))


@pytest.mark.usefixtures("every_epoch_is_better")
def test_modules_learn_without_the_held_out_stretch(two_passes, day, dusk, tmp_path, monkeypatch):
    settings, compute = TrainSettings(epochs=1, steps=3, margin=MARGIN), Compute(threads=1)
    tokens = Inputs(Sce(SceSettings(), compute), two_passes, settings, compute)
    trainer, load, learned_from = Trainer(tokens, settings, compute, print), tokens.one, set()
    monkeypatch.setattr(tokens, "one", lambda key: learned_from.add(key[0]) or load(key))
    model, _ = trainer.train_modules(trainer.starting_head(), State(Position("")), lambda _: None)
    assert len(learned_from) > PLACES
    assert two_passes.distances(two_passes.held_out, np.array([*learned_from])).min() > OTHER

    save_checkpoint(model, tokens.sce.weights, file := tmp_path / "h.safetensors", tmp_path / "b")
    vpr("map", "build", day, "--out", tmp_path / "map", f"--set=sce.checkpoint={file}")
    stored = Map(tmp_path / "map").arrays("sce/state")
    assert {"head.sce.q.weight", "head.mal.attention.weight", "head.ncgm.positions"} <= {*stored}
    places = localize(tmp_path / "map", dusk, tmp_path / "r.csv")["place"]
    assert np.abs(places - range(PLACES)).max() <= 2


@pytest.mark.slow
@pytest.mark.usefixtures("every_epoch_is_better")
def test_trained_blocks_of_the_backbone_reach_a_map(two_passes, day, dusk, tmp_path):
    settings = TrainSettings(blocks=1, epochs=1, rerank_epochs=0, steps=2, margin=MARGIN)
    sce, compute = Sce(SceSettings(), Compute()), Compute()
    trainer = Trainer(Inputs(sce, two_passes, settings, compute), settings, compute, print)
    model, _ = trainer.train_modules(trainer.starting_head(), State(Position("")), lambda _: None)
    head, backbone = tmp_path / "h.safetensors", tmp_path / "h.backbone.safetensors"
    save_checkpoint(model, sce.weights, head, backbone)

    published, tuned = sce.backbone.load(sce.weights_file).state_dict(), load_file(backbone)
    changed = {name for name in tuned if not torch.equal(tuned[name], published[name])}
    assert changed and all(name.startswith("blocks.11.") for name in changed)
    options = [f"--set=sce.checkpoint={head}", f"--set=sce.weights={backbone}"]
    assert "sce.weights" in refusal("map", "build", day, "--out", tmp_path / "map", options[0])
    vpr("map", "build", day, "--out", tmp_path / "map", *options)
    assert localize(tmp_path / "map", dusk, tmp_path / "r.csv")["accepted"].mean() > 0.8


@pytest.mark.slow
def test_two_processes_train_together(trained, driven_twice, tmp_path):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [
        VPR[1],
        "train",
        driven_twice,
        "--out",
        file := tmp_path / "head.safetensors",
        *SHORT,
    ]
    log = subprocess.run(
        [*torchrun, *command, "--device=cpu"], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert log.count("stage 2, epoch 1") == 1
    assert file.exists() and losses(log) != losses(trained[1])


def test_folders_of_places_and_geotags_say_what_is_the_same_place(day, tmp_path):
    files = image_files(day)
    (places := tmp_path / "places").mkdir()
    for index in range(5):
        linked(files[3 * index : 3 * index + 3], places / f"place {index}")
    examples = Examples(read_groups([places], tmp_path, Compute(), print))
    assert list(examples.positives(4)) == [3, 5] and list(examples.held_out) == [6, 7, 8]

    for part, north in (("database", 0), ("queries", 8)):
        (folder := tmp_path / "city" / part).mkdir(parents=True)
        for index in range(5):
            (folder / f"@{100 * index}@{north}@17@T@@@@@90@@@@@@.jpg").symlink_to(files[index])
    city = Examples(read_groups([tmp_path / "city"], tmp_path, Compute(), print))
    assert list(city.positives(1)) == [6]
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
