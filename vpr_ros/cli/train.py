"""`vpr train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.common.errors import unknown
from vpr_ros.settings import Compute, read_sections
from vpr_ros.training.settings import TrainSettings

if TYPE_CHECKING:
    from vpr_ros.techniques.sce import SceSettings


@click.command()
@click.argument("sources", type=PATH, nargs=-1, required=True)
@click.option("--out", required=True, type=PATH, help="The .safetensors file to write.")
@options.configurable
@options_of(TrainSettings, Compute)
def train(sources: tuple[Path, ...], out: Path, **values: Any) -> None:
    """Train sce on several passes along a route, as in a map. Run it again to resume.

    It also takes one pass, geotagged sets, and folders of places.
    """
    typed = TrainSettings.pick(options.given(values)).model_dump(exclude_unset=True)
    settings, model = training_settings(values, typed)

    from vpr_ros.common import cluster
    from vpr_ros.training import run

    with cluster.joined():
        run.train(sources, out, settings, model, Compute.pick(values), click.echo)


def training_settings(
    values: dict[str, Any], typed: dict[str, Any]
) -> tuple[TrainSettings, "SceSettings"]:
    """From `--config` and `--set` among the options `values`. Those `typed` come on top."""
    sections = read_sections(values["config"], values["set"])
    for name in sorted(sections.keys() - {"train", "sce"}):
        raise unknown("section", name, ["train", "sce"])
    schedule, model = sections.get("train", {}), sections.get("sce", {})
    if "clusters" in model:
        schedule["clusters"] = model["clusters"]
    settings = TrainSettings.parse(schedule | typed, "train.")

    from vpr_ros.techniques.sce import SceSettings

    return settings, SceSettings.parse(model, "sce.")
