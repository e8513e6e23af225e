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
    """Train sce on several passes along a route, as in a map. Run it again to resume.

    It also takes one pass, geotagged sets, and folders of places.
    """
    sections = read_sections(values["config"], values["set"])
    for name in sorted(sections.keys() - {"train", "sce"}):
        raise unknown("section", name, ["train", "sce"])
    typed = TrainSettings.pick(options.given(values)).model_dump(exclude_unset=True)
    clusters = {key: value for key, value in sections.get("sce", {}).items() if key == "clusters"}
    settings = TrainSettings.parse(sections.get("train", {}) | typed | clusters, "train.")

    from vpr_ros.techniques.sce import SceSettings
    from vpr_ros.training import cluster, run

    model = SceSettings.parse(sections.get("sce", {}), "sce.")
    with cluster.joined():
        run.train(sources, out, settings, model, Compute.pick(values), click.echo)
