"""Localise on a map. `--show-args` lists the arguments."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from vpr_ros.nodes import graph, launching


def generate_launch_description() -> LaunchDescription:
    rviz = DeclareLaunchArgument("rviz", default_value="false", description="Start RViz 2.")
    return LaunchDescription([rviz, launching.describe(graph.Localize, graph.localize)])
