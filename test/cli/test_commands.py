"""A user's mistake gets one line that names it."""

import os
import subprocess
import sys

import pytest
from safetensors.torch import load_file, save_file

from support import VPR, localize, refusal, vpr
from vpr_ros.networks.backbones import BACKBONES
from vpr_ros.networks.weights import locate


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("map info {tmp}/nothing", "no map at"),
        ("map build {tmp} --out {tmp}/m", "no images in"),
        ("map build {tmp}/nothing --out {tmp}/m", "no folder, bag or video"),
        ("map build {day} --out {tmp}/m --techniques hogg", "did you mean 'hog'"),
        ("map build {day} --out {tmp}/m --set sce.clusterz=3", "did you mean 'sce.clusters'"),
        ("map build {day} --out {tmp}/m --set sec.clusters=3", "did you mean 'sce'"),
        ("map build {day} --out {tmp}/m --set sce.clusters=0", "sce.clusters = '0'"),
        ("map build {day} --out {tmp}/m --set sce.backbone=cct", "needs a file as sce.weights"),
        ("map build {day} --out {tmp}/m --config {tmp}/none.yaml", "none.yaml: No such file"),
        ("map build {day} --out {tmp}/m --poses {day}/0.jpg", "0.jpg is not a text file"),
        ("map label {map} 40 x", "no place 40"),
        ("localize {map} {day} --out {tmp}/r.csv --techniques sce", "unknown technique 'sce'"),
        ("localize {map} {day} --out {tmp}/r.csv --candidates 5000", "candidates = 5000"),
        ("localize {map} {day} --out {tmp}/r.csv --set hog.published=true", "differs from what"),
        ("localize {map} {day} --out {tmp}", "is a folder"),
        ("eval {map} {day} --matcher musik", "matcher = 'musik'"),
        ("eval {map} {day} --radius 5", "has no pose"),
        ("run {map} --only muzic", "did you mean 'music'"),
        ("train {day} --out {tmp}/x.pt", ".safetensors"),
        ("bench --only ncmg", "did you mean 'ncgm'"),
    ],
)
def test_mistakes(line, cause, day, light_map, tmp_path):
    assert cause in refusal(*line.format(tmp=tmp_path, day=day, map=light_map).split())


def test_other_weights_are_refused_and_the_same_ones_may_move(street_map, day, tmp_path):
    published = locate(BACKBONES["dinov2-small"].published, "")
    (file := tmp_path / "moved.safetensors").symlink_to(published)
    assert localize(street_map, day, tmp_path / "r.csv", "--set", f"sce.weights={file}")[
        "accepted"
    ].all()
    tensors = load_file(published)
    tensors["layernorm.bias"] += 1
    save_file(tensors, other := tmp_path / "other.safetensors")
    message = refusal(
        "localize", street_map, day, "--out", tmp_path / "r.csv", "--set", f"sce.weights={other}"
    )
    assert "built with other weights" in message


def test_with_no_network_the_error_says_how_to_supply_weights(day, tmp_path):
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [*VPR, "map", "build", day, "--out", tmp_path / "m"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "sce.weights" in done.stderr


def test_help_and_info_import_nothing_heavy(light_map):
    for arguments in (["--help"], ["map", "info", light_map]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", VPR[1], *arguments], capture_output=True, text=True
        )
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "click" in imported
        assert not imported & {"torch", "scipy", "rclpy", "matplotlib"}


def test_labels_stay_text_in_csv(own_map, day, tmp_path):
    labels = ['=HYPERLINK("x")', 'door, "left"\nside', "'; DROP TABLE places; --"]
    for place, label in enumerate(labels):
        vpr("map", "label", own_map, place, label)
    assert list(localize(own_map, day, tmp_path / "r.csv")["label"][:3]) == [
        "'" + labels[0],
        *labels[1:],
    ]


def test_bench_measures_beside_baselines(day, dusk):
    short = "--set=train.epochs=1", "--set=train.steps=1", "--set=train.rerank_epochs=0"
    table = vpr("bench", "--only", "ncgm,storage,ablation", "--images", day, dusk, *short)
    assert "mutual matches and RANSAC" in table and "stored per place" in table and "| MAL" in table
