"""Turn a description of the graph into one for `ros2 launch`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from vpr_ros.drawing import layout
from vpr_ros.errors import EXIT_CODE, VprError
from vpr_ros.maps.map import Map
from vpr_ros.nodes.graph import NodeSpec, Wiring


def describe(
    arguments: type[Wiring], graph: Callable[[Mapping[str, Any]], list[NodeSpec]]
) -> LaunchDescription:
    config = Path(get_package_share_directory("vpr_ros"), "config")
    fields = arguments.model_fields

    def start(context: LaunchContext) -> list[Node]:
        values = context.launch_configurations
        given = {name: values[name] for name in fields if values[name]}
        specs = graph({"params_file": str(config / "parameters.yaml")} | given)
        with_rviz = values.get("rviz", "").lower() in ("true", "1")
        nodes = [_node(spec, stay=with_rviz) for spec in specs]
        return [*nodes, _rviz(specs[0], config / "vpr.rviz")] if with_rviz else nodes

    # An empty default leaves the value to the parameter file.
    declared = [
        DeclareLaunchArgument(
            name,
            default_value=None if name == "map" else "",
            description=f"{field.description} [{field.default}]".removesuffix(" []"),
        )
        for name, field in fields.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def _node(spec: NodeSpec, stay: bool) -> Node:
    def on_exit(event: Any, context: LaunchContext) -> Shutdown | None:
        if event.returncode == EXIT_CODE:  # another start would fail in the same way
            raise VprError(f"{spec.name} cannot run; its last line above says why")
        return Shutdown() if spec.executable == "player" and not stay else None

    return Node(
        package="vpr_ros",
        executable=spec.executable,
        arguments=spec.arguments(),
        output="screen",
        respawn=spec.executable != "player",
        respawn_delay=1.0,
        on_exit=on_exit,
    )


def _rviz(spec: NodeSpec, config: Path) -> Node:
    frame_id, _ = layout(Map(spec.parameters["map"]).places())
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=spec.wiring.namespace or None,
        arguments=["-d", str(config), "-f", frame_id],
        parameters=[{"use_sim_time": spec.parameters.get("use_sim_time", False)}],
    )
