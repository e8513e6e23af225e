"""`vpr map` and `vpr bag`."""

from pathlib import Path
from typing import Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.mapping.recording import check_label, check_place, set_label
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Map
from vpr_ros.maps.selection import open_finished
from vpr_ros.maps.writing import opened_for_writing
from vpr_ros.matching.route import Route
from vpr_ros.settings import Compute
from vpr_ros.sources.options import SourceOptions, Spacing


@click.group()
def map() -> None:
    """Build, extend and inspect maps."""


@map.command()
@click.argument("source", type=PATH)
@click.option("--out", required=True, type=PATH, help="The folder of the new map.")
@click.option("--force", is_flag=True, help="Replace the map that is there.")
@options.with_recipe
@options_of(SourceOptions, Spacing, Compute)
def build(source: Path, out: Path, force: bool, **values: Any) -> None:
    """Make a map from a folder of images, a bag or a video."""
    from vpr_ros.mapping.build import build_map
    from vpr_ros.sources.opening import open_source

    frames = open_source(source, SourceOptions.pick(values), Spacing.pick(values))
    describe(build_map(frames, out, options.recipe(values), Compute.pick(values), force))


@map.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.argument("source", type=PATH)
@options.configurable
@options_of(SourceOptions, Spacing, Compute)
def extend(path: Path, source: Path, **values: Any) -> None:
    """Add a recording to a map."""
    from vpr_ros.mapping.build import extend_map
    from vpr_ros.sources.opening import open_source

    frames = open_source(source, SourceOptions.pick(values), Spacing.pick(values))
    describe(extend_map(path, frames, options.sections(values), Compute.pick(values)))


@map.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.option(
    "--new-places", is_flag=True, help="Only those without descriptors, as `extend` does."
)
@options.configurable
@options_of(Compute)
def update(path: Path, new_places: bool, **values: Any) -> None:
    """Compute a map's descriptors from its keyframes, or carry on doing so."""
    from vpr_ros.mapping.build import extend_map, update_map

    work = extend_map if new_places else update_map
    describe(work(path, sections=options.sections(values), compute=Compute.pick(values)))


@map.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.argument("place", type=int)
@click.argument("text")
def label(path: Path, place: int, text: str) -> None:
    """Name a place. Matches carry the name."""
    check_place(Database(path), place)  # a mistake must not migrate the map
    check_label(text)
    with opened_for_writing(path) as database:
        set_label(database, place, text)


@map.command()
@click.argument("path", metavar="MAP", type=PATH)
def info(path: Path) -> None:
    """Check a map, and say what it holds."""
    describe(open_finished(path))


def describe(map: Map) -> None:
    size = map.bytes()
    identity = f"format {map.database.format}, id {map.id}, revision {map.revision}"
    click.echo(f"{map.path}: {len(map)} places, {identity}")
    click.echo(f"size: {size / 1e6:.1f} MB, {size / len(map) / 1e3:.1f} kB a place")
    for name, built in map.techniques.items():
        click.echo(f"technique {name}: {built['origin']} {built['weights']}".rstrip())
    for recording in map.database.recordings():
        poses = f"{recording.poses} poses in '{recording.frame_id}'"
        parts = [f"{recording.places} places", poses if recording.poses else "no poses"]
        parts.append(f"{recording.labels} labels")
        sizes = map.database.camera_sizes(recording.id)
        if sizes:
            parts.append("{}x{} pixels".format(*sizes[0]) if len(sizes) == 1 else "mixed sizes")
        click.echo(f"recording {recording.id} ({recording.name}): {', '.join(parts)}")
    if not Route.of(map).ordered:
        click.echo("the places are in no order, so frames are matched one by one")
    if map.pending:
        click.echo(f"{map.pending} more places await `vpr map update`")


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
