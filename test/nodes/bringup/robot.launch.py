"""A bringup in the manner of Nav2's. include.json names our launch file and its arguments."""

import json
from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace, SetParameter, SetParametersFromFile, SetRemap

OF_LAUNCH_ROS = {"global_params", "ros_namespace", "ros_remaps"}


def report(context):
    values = {k: v for k, v in context.launch_configurations.items() if k not in OF_LAUNCH_ROS}
    return [LogInfo(msg=f"after the include: {json.dumps(values)}")]


def generate_launch_description():
    name, arguments = json.loads(Path("include.json").read_text())
    ours = Path(get_package_share_directory("vpr_ros"), "launch", f"{name}.launch.py")
    source = PythonLaunchDescriptionSource(str(ours))
    robot = [
        PushRosNamespace(LaunchConfiguration("namespace")),
        SetParameter("use_sim_time", LaunchConfiguration("use_sim_time")),
        SetParameter("autostart", True),
        SetParameter("base_frame_id", "base_footprint"),
        SetParameter("device", LaunchConfiguration("device")),
        SetParameter("heartbeat", 0.5),
        SetParametersFromFile(str(Path(__file__).with_name("robot.yaml"))),
        SetRemap("odom", "/wheels"),
        SetRemap("/tf", "tf"),
        SetRemap("/tf_static", "tf_static"),
        IncludeLaunchDescription(source, launch_arguments=arguments.items()),
        OpaqueFunction(function=report),
        ExecuteProcess(cmd=["sleep", "600"]),  # the rest of the robot
    ]
    declared = [
        DeclareLaunchArgument(n) for n in ("map", "params_file", "namespace", "use_sim_time")
    ]
    device = DeclareLaunchArgument("device", default_value="/dev/ttyUSB0")
    return LaunchDescription([*declared, device, GroupAction(robot)])
