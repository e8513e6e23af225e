"""`vpr localize` and `vpr run`."""

from pathlib import Path
from typing import Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.maps.selection import open_finished
from vpr_ros.matching.base import MatchSettings
from vpr_ros.nodes import graph, runner
from vpr_ros.settings import Compute
from vpr_ros.sources.options import Gate, SourceOptions


@click.command()
@click.argument("map", type=PATH)
@click.argument("source", type=PATH)
@click.option("--out", required=True, type=PATH, help="The CSV file to write.")
@options_of(MatchSettings)
@options.configurable
@options_of(SourceOptions, Gate, Compute, without=("poses", "pose_topic", "map_frame"))
def localize(map: Path, source: Path, out: Path, **values: Any) -> None:
    """Place each frame of a folder, a bag or a video on a map."""
    from vpr_ros.sources.opening import open_source

    opened, settings = open_finished(map), MatchSettings.pick(values)
    frames = open_source(source, SourceOptions.pick(values), Gate.pick(values))

    from vpr_ros.common.progress import progress
    from vpr_ros.localizer import Localizer
    from vpr_ros.localizer.csv_file import write_csv

    localizer = Localizer(
        opened, settings, Compute.pick(values).side_by_side(), options.sections(values)
    )
    matches = progress(localizer.run(frames.frames), "localising", frames.count)
    count, accepted = write_csv(out, opened, matches)
    click.echo(f"{count} frames, {accepted} accepted: {out}", err=True)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("map")
@click.argument("ros_args", metavar="[--ros-args ...]", nargs=-1, type=click.UNPROCESSED)
@options_of(graph.Localize, without=("map",))
def run(map: str, ros_args: tuple[str, ...], **values: Any) -> None:
    """Run all the nodes in one process."""
    if ros_args and ros_args[0] != "--ros-args":
        raise click.UsageError(f"No such option or argument: {ros_args[0]}")
    specs = graph.localize(options.given(values) | {"map": map})
    runner.run([(spec.executable, [*spec.arguments(), *ros_args]) for spec in specs])
