"""The `vpr` command."""

from typing import Any

import click

from vpr_ros.cli import bench, demo, evaluate, localize, loops, maps, train
from vpr_ros.common.errors import EXIT_CODE, VprError, one_line


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (VprError, OSError) as error:
            click.echo(f"error: {one_line(error)}", err=True)
            ctx.exit(EXIT_CODE)


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
def vpr() -> None:
    """Tell from one camera where on its map a robot is."""


for command in (
    maps.map,
    maps.bag,
    localize.localize,
    localize.run,
    loops.loops,
    evaluate.evaluate,
    train.train,
    bench.bench,
    demo.demo,
):
    vpr.add_command(command)
