"""The ROS 2 nodes. `parameters` and `graph` describe them without importing ROS."""
