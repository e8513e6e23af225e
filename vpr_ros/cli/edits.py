"""The `vpr map` commands that edit a map."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.map_summary import describe
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.cli.selection import as_ranges, chosen_places, selecting_places
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.mapping.labelling import label_place
from vpr_ros.maps.selection import open_finished
from vpr_ros.settings import Compute
from vpr_ros.sources.options import CameraOptions, TableOptions

if TYPE_CHECKING:
    from vpr_ros.mapping.correcting import Others


@click.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.option("--recording", type=int, help="Only this one; else all.")
@options_of(CameraOptions, without=("info_topic",))
def calibrate(path: Path, recording: int | None, **values: Any) -> None:
    """Give a map's camera a calibration or a mounting, and triangulate its points."""
    from vpr_ros.mapping.calibrating import calibrate_map
    from vpr_ros.sources.cameras import given_camera

    describe(calibrate_map(path, given_camera(CameraOptions.pick(values)), recording))


@click.command()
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


@click.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.argument("place", type=int)
@click.argument("text")
@click.option("--radius", default=0.0, help="Metres around the place that the label covers.")
def label(path: Path, place: int, text: str, radius: float) -> None:
    """Name a place. Matches carry the name."""
    label_place(path, place, text, radius)


@click.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.argument("file", type=PATH)
@click.option("--recording", type=int, help="Only this one; else all that FILE has poses for.")
@click.option(
    "--others",
    type=click.Choice(["keep", "follow"]),
    help="Places that FILE leaves out keep their poses, or move with those around them.",
)
@click.option("--map-frame", default="", help="The frame of the poses, if not that of the map.")
@options_of(TableOptions)
def poses(
    path: Path,
    file: Path,
    recording: int | None,
    others: "Others | None",
    map_frame: str,
    **values: Any,
) -> None:
    """Take corrected poses from FILE, and renew the route and the points."""
    from vpr_ros.mapping.correcting import correct_poses

    before = open_finished(path).places()
    after = correct_poses(path, file, recording, others, map_frame, TableOptions.pick(values))
    describe(after)
    changed = sum(old.pose != new.pose for old, new in zip(before, after.places(), strict=False))
    click.echo(f"{changed} places have a new pose")


@click.command()
@click.argument("path", metavar="MAP", type=PATH)
@selecting_places
@click.option("--dry-run", is_flag=True, help="Only say what would be erased.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def remove(path: Path, places: str, recording: int | None, dry_run: bool, yes: bool) -> None:
    """Erase places or a recording for good. Other places keep their numbers."""
    from vpr_ros.mapping.removing import removable, remove_places

    if bool(places) == (recording is not None):
        raise VprError("give either --places or --recording")
    map = open_finished(path)
    chosen = removable(map, (place.id for place in chosen_places(map, places, recording)))
    labels = sorted({map.place(place).label for place in chosen} - {""})
    what = f"{len(chosen)} places ({as_ranges(chosen) or 'they are gone already'})"
    if labels:
        what += f" with the labels {', '.join(labels)}"
    if dry_run:
        click.echo(f"would erase {what}")
        return
    if chosen and sys.stdin.isatty() and not yes:
        click.confirm(f"Erase {what} from {path} for good?", abort=True)
    describe(remove_places(path, chosen))
    click.echo(f"erased {what}")
