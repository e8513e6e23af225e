"""Record a map while the robot drives. `--show-args` lists the arguments."""

from launch import LaunchDescription

from vpr_ros.nodes import graph, launching


def generate_launch_description() -> LaunchDescription:
    return launching.describe(graph.Record, graph.record)
