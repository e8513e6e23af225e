"""The executable `plan`: tells a launch file, which cannot import the graph, what nodes to start.

Its one argument is a folder. It reads request.json there, and writes nodes.json.
"""

import json
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory

from vpr_ros.nodes import graph


def plan(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    arguments = request["arguments"]
    if request["graph"] == "record":
        specs, with_rviz = graph.record(arguments), False
    else:
        with_rviz = graph.LaunchedLocalize.parse(arguments).rviz
        specs = graph.localize({name: arguments[name] for name in arguments.keys() - {"rviz"}})
    nodes = [
        _entry("vpr_ros", spec.executable, spec.name, spec.arguments(request["shared_files"]))
        for spec in specs
    ]
    if with_rviz:
        nodes.append(_rviz(arguments["map"], specs[0], folder))
    (folder / "nodes.json").write_text(json.dumps(nodes, indent=2))


def _rviz(map: str, beside: graph.NodeSpec, folder: Path) -> dict[str, Any]:
    from vpr_ros.nodes.rviz import write_config  # slow to import

    template = Path(get_package_share_directory("vpr_ros"), "config", "vpr.rviz")
    write_config(template, graph.open_map(map), config := folder / "vpr.rviz")
    arguments = ["-d", str(config)]
    if beside.parameters.get("use_sim_time"):
        arguments += ["--ros-args", "-p", "use_sim_time:=true"]
    return _entry("rviz2", "rviz2", "rviz2", arguments)


def _entry(package: str, executable: str, name: str, arguments: list[str]) -> dict[str, Any]:
    return {"package": package, "executable": executable, "name": name, "arguments": arguments}
