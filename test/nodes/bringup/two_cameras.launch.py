"""A bringup that includes one source twice, with different arguments."""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration


def generate_launch_description():
    ours = Path(get_package_share_directory("vpr_ros"), "launch", "localize.launch.py")
    source, front = PythonLaunchDescriptionSource(str(ours)), {"map": LaunchConfiguration("places")}
    return LaunchDescription(
        IncludeLaunchDescription(source, launch_arguments=arguments.items())
        for arguments in (front, front | {"namespace": "rear"})
    )
