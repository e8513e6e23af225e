"""`vpr eval`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from vpr_ros.cli import options
from vpr_ros.cli.options import PATH, options_of
from vpr_ros.common.files import atomically
from vpr_ros.evaluation.options import DATASETS, TruthOptions
from vpr_ros.mapping.loops.settings import LoopSettings
from vpr_ros.maps.database import FILE
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.settings import Compute, names
from vpr_ros.sources.options import SourceOptions, Spacing

if TYPE_CHECKING:
    from vpr_ros.evaluation.loops import LoopScore
    from vpr_ros.evaluation.traverse import Traverse
    from vpr_ros.evaluation.truth import Truth
    from vpr_ros.sources.frames import Source


@click.command("eval")
@click.argument("reference", type=PATH, required=False)
@click.argument("query", type=PATH, required=False)
@click.option(
    "--dataset", type=click.Choice(list(DATASETS)), help="REFERENCE is this set's folder."
)
@click.option(
    "--scores", type=PATH, multiple=True, help="A query by reference matrix, .npy or CSV."
)
@click.option("--matcher", "matchers", default="", help="Matchers to compare, as a,b.")
@click.option("--paper-table", is_flag=True, help="The rows of Table II of the MuSIC paper.")
@click.option("--json", "json_file", type=PATH, help="Write the figures here.")
@click.option("--report", type=PATH, help="Write an HTML report here.")
@click.option("--submission", type=PATH, help="Write poses for RobotCar or CMU Seasons here.")
@click.option("--name-prefix", default="", help="Before each name in it, such as rear/.")
@click.option("--query-poses", default="", help="Like --poses, for the queries.")
@click.option("--query-topic", default="", help="Like --topic, if the queries' differs.")
@click.option("--query-camera", default="", help="Like --camera, if the queries' differs.")
@click.option("--query-mounting", default="", help="Like --mounting, if the queries' differs.")
@options_of(TruthOptions)
@options.with_recipe
@options_of(MatchSettings, SourceOptions, Compute, without=("matcher", "techniques"))
def evaluate(reference: Path | None, query: Path | None, **values: Any) -> None:
    """Measure matchers on QUERY against REFERENCE, a source or a map, or on --scores."""
    rules, matchers = options.given(values), names(values["matchers"])
    if values["dataset"] and reference and not query:
        dataset = DATASETS[values["dataset"]]
        reference, query = reference / dataset.reference, reference / dataset.query
        rules = dataset.truth | rules
        matchers = matchers or ["single"] * ("radius" in dataset.truth)
    if bool(values["scores"]) == bool(reference) or bool(reference) != bool(query):
        raise click.UsageError("Give REFERENCE and QUERY, or a --dataset's folder, or --scores.")
    settings, rule = MatchSettings.pick(values), TruthOptions.pick(rules)
    for matcher in matchers:
        MatchSettings.parse({"matcher": matcher})

    from tabulate import tabulate

    from vpr_ros.evaluation import methods, report, traverse, truth

    with TemporaryDirectory() as scratch:
        if reference and query:
            looping = bool(rule.truth or rule.radius) and reference.resolve() == query.resolve()
            if looping:
                values["poses"] = values["poses"] or values["query_poses"]
            queries = _open_map_source(query, values) if looping else _open_queries(query, values)
            run = _observe(reference, queries, Path(scratch, "map"), settings, values)
            if looping:
                traverse.exclude_recent(run, rule.recent)
        else:
            run, looping = traverse.from_matrices(list(values["scores"])), False
        chosen = methods.choose(run, matchers, values["paper_table"], settings)
        if file := values["submission"]:
            methods.write_submission(
                file, run, methods.replay(run, chosen[-1]), values["name_prefix"]
            )
            if not (rule.model_fields_set or values["query_poses"]):
                return
        if values["query_poses"] and not rule.model_fields_set:
            rule = TruthOptions.parse({"radius": 25})
        right = truth.ground_truth(run, rule)
        if looping:
            right = [places[places <= i - rule.recent] for i, places in enumerate(right)]
        results = [methods.measure(run, method, right) for method in chosen]

        rows = [{"method": result.method.name, **result.figures} for result in results]
        click.echo(tabulate(rows, "keys", "github", floatfmt=".3f"))
        click.echo(f"{len(right)} queries; describing took {1000 * run.seconds:.1f} ms a frame")
        figures = methods.as_json(run, results)
        if looping and query:
            click.echo(score := _score_loops(query, right, rule, values))
            figures["loops"] = score._asdict()
        if values["json_file"]:
            with atomically(values["json_file"]) as path:
                path.write_text(json.dumps(figures))
        if values["report"]:
            title = f"{query} against {reference}" if query else ", ".join(run.techniques)
            report.write_report(values["report"], title, run, right, results)


def _open_map_source(path: Path, values: dict[str, Any]) -> "Source":
    """With the keyframes that a map takes."""
    from vpr_ros.sources.opening import open_source

    return open_source(path, SourceOptions.pick(values), Spacing())


def _open_queries(path: Path, values: dict[str, Any]) -> "Source":
    from vpr_ros.sources.opening import open_source

    own = {key: values[f"query_{key}"] or values[key] for key in ("topic", "camera", "mounting")}
    return open_source(path, SourceOptions.pick(values | own | {"poses": values["query_poses"]}))


def _observe(
    reference: Path,
    queries: "Source",
    scratch: Path,
    settings: MatchSettings,
    values: dict[str, Any],
) -> "Traverse":
    from vpr_ros.evaluation.traverse import observe
    from vpr_ros.localizer import Localizer
    from vpr_ros.mapping.build import build_map

    compute = Compute.pick(values)
    if (reference / FILE).exists():
        map = Map(reference)
    else:
        map = build_map(
            _open_map_source(reference, values), scratch, options.recipe(values), compute
        )
    return observe(
        Localizer(map, settings, compute.side_by_side(), options.sections(values)), queries
    )


def _score_loops(
    drive: Path, truth: "Truth", rule: TruthOptions, values: dict[str, Any]
) -> "LoopScore":
    from vpr_ros.evaluation.loops import score_loops
    from vpr_ros.mapping.loops.finder import LoopFinder

    settings, compute = LoopSettings(recent=rule.recent), Compute.pick(values).side_by_side()
    finder = LoopFinder(None, settings, options.recipe(values), compute)
    return score_loops(finder.run(_open_map_source(drive, values)), truth, rule.tolerance)
