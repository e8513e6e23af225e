"""`vpr loops`."""

from pathlib import Path
from typing import Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.common.progress import progress
from vpr_ros.mapping.loops.settings import LoopSettings
from vpr_ros.settings import Compute
from vpr_ros.sources.options import SourceOptions, Spacing


@click.command()
@click.argument("source", type=PATH)
@click.option("--out", required=True, type=PATH, help="The CSV file to write.")
@options_of(LoopSettings)
@options.with_recipe
@options_of(SourceOptions, Spacing, Compute)
def loops(source: Path, out: Path, **values: Any) -> None:
    """Find where a drive comes back to a place, from each frame's past alone."""
    from vpr_ros.sources.opening import open_source

    drive = open_source(source, SourceOptions.pick(values), Spacing.pick(values))
    settings, compute = LoopSettings.pick(values), Compute.pick(values).side_by_side()

    from vpr_ros.mapping.loops.csv_file import write_loops
    from vpr_ros.mapping.loops.finder import LoopFinder

    finder = LoopFinder(None, settings, options.recipe(values), compute)
    results = list(progress(finder.run(drive), "finding loops", drive.count))
    write_loops(out, found := [loop for loop in results if loop])
    click.echo(f"{len(results)} frames, {len(found)} loops: {out}", err=True)
