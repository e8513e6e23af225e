"""`vpr map` and `vpr bag`."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from vpr_ros.cli import edits, inspecting, options
from vpr_ros.cli.import_summary import summary
from vpr_ros.cli.map_summary import describe
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.maps.database import Database
from vpr_ros.settings import Compute
from vpr_ros.sources.options import SourceOptions, Spacing

EDITS = edits.calibrate, edits.mask, edits.label, edits.poses, edits.remove
READERS = inspecting.info, inspecting.list_, inspecting.export, inspecting.draw


def shared(command: Callable[..., None]) -> Callable[..., None]:
    """Under `torchrun`, the first process runs the command, and the others describe its images."""

    @wraps(command)
    def run(**values: Any) -> None:
        from vpr_ros.mapping.sharing import run_shared

        run_shared(partial(command, **values), Compute.pick(values))

    return run


@click.group(commands=[*EDITS, *READERS])
def map() -> None:
    """Build, extend, edit and inspect maps."""


@map.command()
@click.argument("source", type=PATH)
@click.option("--out", required=True, type=PATH, help="The folder of the new map.")
@click.option("--force", is_flag=True, help="Replace the map that is there.")
@options.with_recipe
@options_of(SourceOptions, Spacing, Compute)
@shared
def build(source: Path, out: Path, force: bool, **values: Any) -> None:
    """Make a map from a folder of images, a bag or a video."""
    from vpr_ros.mapping.build import build_map
    from vpr_ros.sources.opening import open_source

    frames = open_source(source, SourceOptions.pick(values), Spacing.pick(values))
    describe(built := build_map(frames, out, options.recipe(values), Compute.pick(values), force))
    click.echo("\n".join(summary(frames, built)))


@map.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.argument("source", type=PATH)
@click.option("--only-new", is_flag=True, help="Leave out what the map recognises.")
@options.configurable
@options_of(SourceOptions, Spacing, Compute)
@shared
def extend(path: Path, source: Path, only_new: bool, **values: Any) -> None:
    """Add a recording to a map."""
    from vpr_ros.mapping.build import extend_map, extend_map_by_new
    from vpr_ros.sources.opening import open_source

    frames = open_source(source, SourceOptions.pick(values), Spacing.pick(values))
    first_place = len(Database(path.expanduser()))
    work = extend_map_by_new if only_new else extend_map
    extended = work(path, frames, options.sections(values), Compute.pick(values))
    describe(extended)
    click.echo("\n".join(summary(frames, extended, first_place)))


@map.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.option(
    "--new-places", is_flag=True, help="Only those without descriptors, as `extend` does."
)
@options.configurable
@options_of(Compute)
@shared
def update(path: Path, new_places: bool, **values: Any) -> None:
    """Compute a map's descriptors from its keyframes, or carry on doing so."""
    from vpr_ros.mapping.build import extend_map, update_map

    work = extend_map if new_places else update_map
    describe(work(path, sections=options.sections(values), compute=Compute.pick(values)))


@click.command()
@click.argument("source", type=PATH)
@click.option("--out", required=True, type=PATH, help="The folder of the new bag.")
@click.option(
    "--rate", type=click.FloatRange(0.001), default=10.0, help="For frames without times."
)
@click.option("--storage", type=click.Choice(["mcap", "sqlite3"]), default="mcap")
@options_of(SourceOptions, without=("every_frame",))
def bag(source: Path, out: Path, rate: float, storage: str, **values: Any) -> None:
    """Turn a data set into a rosbag2 with images and poses."""
    from vpr_ros.sources.export import write_bag
    from vpr_ros.sources.opening import open_source

    write_bag(
        open_source(source, SourceOptions.pick(values | {"every_frame": True})), out, rate, storage
    )
    click.echo(f"wrote {out}")
