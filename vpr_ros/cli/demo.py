"""`vpr demo`."""

from pathlib import Path

import click
import numpy as np

from vpr_ros.cli.options import PATH
from vpr_ros.nodes.runner import keep_on_this_host


@click.command()
@click.option("--reference", type=PATH, help="A folder of images to map.")
@click.option("--query", type=PATH, help="A folder of images of a second pass.")
@click.option(
    "--out", type=PATH, default="demo", show_default=True, help="For the map and a picture."
)
def demo(reference: Path | None, query: Path | None, out: Path) -> None:
    """Build a map, start the nodes, and play a second pass of the route to them."""
    from vpr_ros.common import drawing
    from vpr_ros.mapping.build import build_map
    from vpr_ros.nodes import demo
    from vpr_ros.sources.opening import open_source

    if reference and query:
        route = demo.real_route(reference, query)
    elif reference or query:
        raise click.UsageError("Give both --reference and --query, or neither.")
    else:
        click.echo("This route is synthetic: a rendered street by day, then at dusk.")
        route = demo.synthetic_route(out / "synthetic-street")
    click.echo("Building the map, then starting the nodes.")
    map, matches = build_map(open_source(route.reference), out / "demo-map", force=True), []
    keep_on_this_host()
    for index, match in enumerate(demo.play(map, route.query)):
        matches.append(match)
        state, _ = drawing.state(match.accepted, match.tracking)
        click.echo(
            f"frame {index:4}  place {match.place:4}  {match.technique:4} speed {match.speed:+.1f}"
            f"  confidence {match.confidence:.2f}  {state}"
        )
    accepted = np.array([match.accepted for match in matches])
    click.echo(f"Accepted: {accepted.sum()} of {len(matches)} frames.")
    if route.truth is None:
        click.echo("Accuracy: unknown, as the two folders do not pair by index.")
    else:
        error = np.abs([match.place for match in matches] - route.truth)
        misled = (accepted & (error > 5)).sum()
        click.echo(
            f"Accuracy: {np.mean(error <= 2):.1%} within 2 places; {misled} accepted far off."
        )
    demo.draw(picture := out / "matches.jpg", map, route.query, matches)
    click.echo(f"Picture: {picture.resolve()}")
