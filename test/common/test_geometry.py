"""Poses against SciPy's rotations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from support import pose_of
from vpr_ros.common.geometry import Pose

vectors = st.tuples(*[st.floats(-5, 5)] * 3).map(np.array)
poses = st.builds(pose_of, vectors, vectors.map(Rotation.from_rotvec))


def close_to(expected):
    return pytest.approx(expected, abs=1e-7)


@given(poses, poses)
def test_poses_compose_and_invert(first, second):
    both = first.inverse() @ second
    back = first.rotation.inv()
    assert both.matrix == close_to((back * second.rotation).as_matrix())
    assert both.position == close_to(back.apply(second.position - first.position))


@given(poses, poses)
def test_an_offset_is_the_shortest_way_to_another_pose(start, end):
    offset = start.offset(end)
    assert np.linalg.norm(offset[3:]) == close_to((end.rotation * start.rotation.inv()).magnitude())
    assert start.moved(offset).matrix == close_to(end.matrix)
    assert start.moved(offset).position == close_to(end.position)


@given(vectors)
def test_angles_and_rotation_vectors_mean_what_they_do_in_scipy(vector):
    by_angles = Pose.of_angles([0, 0, 0], *vector)
    assert by_angles.values()[3:] == close_to(Rotation.from_euler("xyz", vector).as_quat())
    assert Pose.of_turn(vector).matrix == close_to(Rotation.from_rotvec(vector).as_matrix())
