"""The launch description of a graph: its arguments, and the action that starts it."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.logging import get_logger

from vpr_ros.nodes.launching.arguments import (
    check_names,
    check_passed_on,
    descriptions,
    given_values,
)
from vpr_ros.nodes.launching.inclusion import IncludedDescription, Inclusion
from vpr_ros.nodes.launching.supervisor import Supervisor


def describe(graph: str) -> LaunchDescription:
    """`graph` is "localize" or "record"."""
    known = descriptions(graph)

    def start(context: LaunchContext) -> list[Action]:
        # A program that runs this description without an include has only the configurations.
        unincluded = Inclusion([*known], dict(context.launch_configurations), alone=False)
        inclusion = description.inclusion or unincluded
        values = {name: context.launch_configurations[name] for name in inclusion.passed}
        inclusion.restore(context, known)
        warnings = check_names(values, known, strict=inclusion.alone)
        for warning in warnings + check_passed_on(context.argv, values, known):
            get_logger("vpr_ros").warning(warning)
        supervisor = Supervisor(context, inclusion.alone)
        return supervisor.start(graph, given_values(values, known))

    # Even `map` has a default, as launch ends the whole bringup for a missing argument.
    declared = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in known.items()
    ]
    description = IncludedDescription([*declared, OpaqueFunction(function=start)])
    return description
