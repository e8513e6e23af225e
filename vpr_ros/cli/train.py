"""`vpr train`."""

from pathlib import Path
from typing import Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.common.errors import unknown
from vpr_ros.settings import Compute, read_sections
from vpr_ros.training.settings import TrainSettings


@click.command()
@click.argument("sources", type=PATH, nargs=-1, required=True)
@click.option("--out", required=True, type=PATH, help="The .safetensors file to write.")
@options.configurable
@options_of(TrainSettings, Compute)
def train(sources: tuple[Path, ...], out: Path, **values: Any) -> None:
    """Train sce on maps, routes, geotagged sets or folders of places. Run it again to resume."""
    sections = read_sections(values["config"], values["set"])
    for name in sorted(sections.keys() - {"train", "sce"}):
        raise unknown("section", name, ["train", "sce"])
    typed = TrainSettings.pick(options.given(values)).model_dump(exclude_unset=True)
    settings = TrainSettings.parse(sections.get("train", {}) | typed, "train.")

    from vpr_ros.techniques.sce import SceSettings
    from vpr_ros.training import cluster
    from vpr_ros.training.trainer import Trainer

    model = SceSettings.parse({"clusters": settings.clusters} | sections.get("sce", {}), "sce.")
    with cluster.joined():
        Trainer(sources, out, settings, model, Compute.pick(values), click.echo).run()
    click.echo(f"use it with: vpr map build SOURCE --out MAP --set sce.checkpoint={out}")
