"""`vpr bench`."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.cli.train import training_settings
from vpr_ros.common.errors import VprError, unknown
from vpr_ros.common.files import atomically
from vpr_ros.nodes.runner import keep_on_this_host, ros
from vpr_ros.settings import Compute, names

if TYPE_CHECKING:
    from vpr_ros.benchmarks.inputs import Inputs
    from vpr_ros.benchmarks.timing import Row


def topics(inputs: "Inputs") -> Iterator["Row"]:
    """The one benchmark that needs ROS."""
    for places in inputs.sizes:
        with ros():
            from vpr_ros.nodes import latency

            yield from latency.rows(inputs, places)


def _print_ablation(inputs: "Inputs", values: dict[str, Any]) -> None:
    from tabulate import tabulate

    from vpr_ros.benchmarks.ablation import Ablation
    from vpr_ros.sources.opening import open_source

    traverses = open_source(inputs.reference), open_source(inputs.query)
    settings, model = training_settings(values, {})
    if model.checkpoint:
        click.echo("sce.checkpoint is not used, as each variant is trained afresh", err=True)
        model = model.model_copy(update={"checkpoint": ""})
    scratch = inputs.scratch / "ablation"
    study = Ablation(traverses, values["tolerance"], settings, model, inputs.compute, scratch)
    for table in study.tables():
        click.echo(tabulate(table, "keys", "github") + "\n")


@click.command()
@click.option("--only", default="", help="Some of the benchmarks, as a,b; or 'ablation'.")
@click.option("--images", type=PATH, nargs=2, help="Reference and query folders; else synthetic.")
@click.option(
    "--posed", type=PATH, help="For pose: a folder with map/, map.csv, query/ and camera.yaml."
)
@click.option(
    "--places",
    type=click.IntRange(100, 10**7),
    multiple=True,
    default=(1000, 10_000, 100_000),
    help="Map sizes. Each 100,000 places take 4 GB of temporary disk.",
)
@click.option("--against", type=PATH, help="For call: a checkout of another version.")
@click.option("--figure", type=PATH, default="matching-time.png", show_default=True)
@click.option("--json", "json_file", type=PATH, help="Write the rows here.")
@click.option("--tolerance", type=click.IntRange(0), default=1, help="Frames, for the ablation.")
@options.configurable
@options_of(Compute)
def bench(only: str, images: tuple[Path, Path] | None, figure: Path, **values: Any) -> None:
    """Time each piece of work beside its baseline."""
    from tabulate import tabulate

    from vpr_ros.benchmarks import suite, timing
    from vpr_ros.benchmarks.inputs import Inputs

    benchmarks = {"topics": topics} | suite.BENCHMARKS
    for name in sorted({*names(only)} - {*benchmarks, "ablation"}):
        raise unknown("benchmark", name, benchmarks)
    keep_on_this_host()
    compute = Compute.pick(values)
    rows: list[timing.Row] = []
    with TemporaryDirectory() as scratch:
        sizes = sorted(values["places"])
        inputs = Inputs(Path(scratch), compute, images, sizes, values["posed"], values["against"])
        for name in names(only) or benchmarks:
            click.echo(f"running {name}", err=True)
            if name == "ablation":
                _print_ablation(inputs, values)
                continue
            try:
                rows += benchmarks[name](inputs)
            except VprError as error:
                if only or name != "topics":
                    raise
                click.echo(f"topics was not run: {error}", err=True)
    if rows:
        lines = [(*row, row.theirs and row.theirs / row.ours) for row in rows]
        headers = ["work", "ours", "unit", "baseline", "theirs", "theirs / ours"]
        click.echo(tabulate(lines, headers, "github", floatfmt=".2f"))
    if "matchers" in (names(only) or benchmarks):
        suite.draw_matching_times(figure)
        click.echo(f"matching time against map size: {figure}")
    if values["json_file"]:
        with atomically(values["json_file"]) as path:
            path.write_text(json.dumps([row._asdict() for row in rows], indent=1))
