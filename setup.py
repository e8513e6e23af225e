"""For `pip install`: the library and `vpr`, without the nodes' messages. colcon uses CMake."""

from setuptools import setup

setup(data_files=[("share/ament_index/resource_index/packages", ["resource/vpr_ros"])])
