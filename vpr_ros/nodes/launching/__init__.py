"""What the launch files do.

`ros2 launch` runs under the system's Python, which has none of our dependencies. So these modules
import only the standard library, ROS itself, and `vpr_ros.common.errors`. They get the graph from
the executable `plan`, which runs under our own Python.
"""
