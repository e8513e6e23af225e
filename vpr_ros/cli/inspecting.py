"""The `vpr map` commands that only read a map."""

import sys
from pathlib import Path

import click
import numpy as np

from vpr_ros.cli.map_summary import describe
from vpr_ros.cli.options import PATH
from vpr_ros.cli.selection import chosen_places, selecting_places
from vpr_ros.common.files import atomically
from vpr_ros.mapping.exporting import export_places, list_places
from vpr_ros.maps.mask import encode
from vpr_ros.maps.selection import open_finished


@click.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.option("--mask", "mask_file", type=PATH, help="Write the map's mask here, as a PNG.")
def info(path: Path, mask_file: Path | None) -> None:
    """Check a map, and say what it holds."""
    describe(map := open_finished(path))
    if mask_file:
        nothing = np.zeros(map.image(map.database.kept_places()[0]).shape[:2], bool)
        with atomically(mask_file) as file:
            file.write_bytes(encode(map.mask.masked if map.mask else nothing))


@click.command("list")
@click.argument("path", metavar="MAP", type=PATH)
@selecting_places
def list_(path: Path, places: str, recording: int | None) -> None:
    """Print the places as CSV, with their labels, poses and fixes."""
    map = open_finished(path)
    list_places(map, chosen_places(map, places, recording), sys.stdout)


@click.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.option("--out", required=True, type=PATH, help="The folder to make.")
@selecting_places
def export(path: Path, out: Path, places: str, recording: int | None) -> None:
    """Write the places' images and poses into a folder."""
    map = open_finished(path)
    export_places(map, chosen := chosen_places(map, places, recording), out)
    click.echo(f"{len(chosen)} places: {out}")


@click.command()
@click.argument("path", metavar="MAP", type=PATH)
@click.option("--out", required=True, type=PATH, help="The picture: PNG, SVG, PDF or JPEG.")
def draw(path: Path, out: Path) -> None:
    """Draw the map from above, with its recordings, junctions and labels."""
    from vpr_ros.mapping.picture import draw_map

    draw_map(open_finished(path), out)
