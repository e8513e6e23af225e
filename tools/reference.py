"""Rewrite from the settings themselves what repeats them: the tables in docs/reference.md, and the
list of arguments for the launch files, which cannot import the settings."""

import json
from collections.abc import Iterator
from pathlib import Path

from vpr_ros.nodes.graph import LaunchedLocalize, Record
from vpr_ros.nodes.parameters import ADJUSTABLE, NODES
from vpr_ros.settings import Settings, limits
from vpr_ros.techniques.registry import BUILT_IN, available

FILE = Path(__file__).parents[1] / "docs" / "reference.md"
ARGUMENTS_FILE = Path(__file__).parents[1] / "vpr_ros" / "nodes" / "launching" / "arguments.json"
GRAPHS = {"localize": LaunchedLocalize, "record": Record}
MARK = "<!-- tools/reference.py writes the rest. -->\n"


def table(
    title: str, column: str, owners: dict[str, type[Settings]], skip: set[str]
) -> Iterator[str]:
    rows: dict[str, list[str]] = {}
    for owner, kind in owners.items():
        for name, field in kind.model_fields.items():
            joint = ", " if isinstance(field.default, str) else " to "
            default = (
                str(field.default).lower() if isinstance(field.default, bool) else field.default
            )
            cells = [f"`{name}`", default, joint.join(map(str, limits(field))), field.description]
            if name not in skip:
                rows.setdefault(" | ".join(map(str, cells)), []).append(owner)
    yield f"\n## {title}\n\n| Name | Default | Range | Meaning | {column} |\n|---|---|---|---|---|"
    yield from (f"| {row} | {', '.join(names)} |" for row, names in rows.items())


def adjustable() -> Iterator[str]:
    yield "\n## Parameters that follow `ros2 param set`\n\n| Node | Parameters |\n|---|---|"
    for node, names in ADJUSTABLE.items():
        yield f"| {node} | {', '.join(f'`{name}`' for name in sorted(names))} |"


def launch_arguments() -> str:
    graphs = {
        graph: {
            name: f"{field.description} [{field.default}]".removesuffix(" []")
            for name, field in kind.model_fields.items()
        }
        for graph, kind in GRAPHS.items()
    }
    return json.dumps(graphs, indent=2) + "\n"


def page() -> str:
    parameters = {name for kind in NODES.values() for name in kind.model_fields}
    techniques = {name: available()[name].load().Config for name in BUILT_IN}
    lines = [
        *table("Parameters", "Nodes", NODES, set()),
        *adjustable(),
        *table("Further launch arguments", "Launch files", GRAPHS, parameters),
        *table("Technique settings", "Techniques", techniques, set()),
    ]
    return FILE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    FILE.write_text(page())
    ARGUMENTS_FILE.write_text(launch_arguments())
