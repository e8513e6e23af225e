"""Record a map while the robot drives. `--show-args` lists the arguments."""

from launch import LaunchDescription

from vpr_ros.nodes.launching.description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("record")
