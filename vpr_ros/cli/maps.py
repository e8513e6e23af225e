"""`vpr map` and `vpr bag`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from vpr_ros.cli import options
from vpr_ros.cli.map_summary import describe
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.files import atomically
from vpr_ros.mapping.recording import check_label, check_place, set_label
from vpr_ros.maps.database import Database
from vpr_ros.maps.mask import encode
from vpr_ros.maps.selection import open_finished
from vpr_ros.maps.writing import opened_for_writing
from vpr_ros.settings import Compute
from vpr_ros.sources.options import CameraOptions, SourceOptions, Spacing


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
@click.option("--recording", type=int, help="Only this one; else all.")
@options_of(CameraOptions, without=("info_topic",))
def calibrate(path: Path, recording: int | None, **values: Any) -> None:
    """Give a map's camera a calibration or a mounting, and triangulate its points."""
    from vpr_ros.mapping.calibrating import calibrate_map
    from vpr_ros.sources.cameras import given_camera

    describe(calibrate_map(path, given_camera(CameraOptions.pick(values)), recording))


@map.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.argument("picture", type=PATH, required=False)
@click.option("--learn", is_flag=True, help="Go back to the mask that the map learns by itself.")
@options.configurable
@options_of(Compute)
def mask(path: Path, picture: Path | None, learn: bool, **values: Any) -> None:
    """Leave out the pixels that are black in PICTURE, and describe all places again."""
    from vpr_ros.common.masking import from_picture
    from vpr_ros.mapping.build import mask_map
    from vpr_ros.sources.folder import read_image

    if bool(picture) == learn:
        raise VprError("give either a picture or --learn")
    masked = None
    if picture:
        pixels = read_image(picture)
        with blaming(picture):
            masked = from_picture(pixels)
    describe(mask_map(path, masked, options.sections(values), Compute.pick(values)))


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
@click.option("--mask", "mask_file", type=PATH, help="Write the map's mask here, as a PNG.")
def info(path: Path, mask_file: Path | None) -> None:
    """Check a map, and say what it holds."""
    describe(opened := open_finished(path))
    if mask_file:
        nothing = np.zeros(opened.image(0).shape[:2], bool)
        with atomically(mask_file) as file:
            file.write_bytes(encode(opened.mask.masked if opened.mask else nothing))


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
