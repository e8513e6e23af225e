"""Files of poses, as programs write them and as spreadsheets save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from support import pose_of
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.pose_files.pairing import with_poses
from vpr_ros.sources.pose_files.reading import read_pose_table
from vpr_ros.sources.trajectory import Trajectory

START = 1_400_000_000
POSES = [Pose.planar(1.5 * i, -2.25, 0.5 * i) for i in range(3)]
FRAMES = [Frame(f"é {i}.png", None, (START + i) * SECOND) for i in range(3)]
CLEAN = "file,x,y,yaw\né 0.png,0,-2.25,0\né 1.png,1.5,-2.25,0.5\né 2.png,3,-2.25,1\n"


def lines(row, separator=" "):
    return "".join(separator.join(map(str, row(i, pose))) + "\n" for i, pose in enumerate(POSES))


def w_first(pose):
    return np.roll(pose.values()[3:], 1)


FILES = {
    "clean": CLEAN,
    "no header": CLEAN.partition("\n")[2],
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decimal commas": CLEAN.replace(",", ";").replace(".2", ",2").replace(".5", ",5"),
    "title": "Run 3, north wing,,\n,,,\n" + CLEAN + ",,,\n\n",
    "no units": CLEAN.replace("yaw\n", "yaw\n,-,-,-\n"),
    "letter case": CLEAN.upper(),
    "other order": "Yaw (deg),Y,X,Image\n"
    + lines(lambda i, p: (np.degrees(0.5 * i), -2.25, 1.5 * i, f"é {i}"), ","),
    "tum": "# ground truth\n# timestamp tx ty tz qx qy qz qw\n"
    + lines(lambda i, p: (START + i, *p.values())),
    "bare tum": lines(lambda i, p: (f"{START + i}.0", *p.values())),
    "kitti": lines(lambda i, p: np.column_stack([p.rotation.as_matrix(), p.position]).ravel()),
    "euroc": "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], "
    + "q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z []\n"
    + lines(lambda i, p: ((START + i) * SECOND, *p.position, *w_first(p)), ","),
    "bare euroc": lines(
        lambda i, p: ((START + i) * SECOND, *p.position, *w_first(p), *[0] * 9), ","
    ),
    "seasons": lines(
        lambda i, p: (f'"rear/é {i}.jpg"', *w_first(p.inverse()), *p.inverse().position)
    ),
}


def read(content, tmp_path):
    (file := tmp_path / "poses.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return [frame.pose for frame in with_poses(FRAMES, 3, read_pose_table(file))]


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_poses(name, tmp_path):
    assert max(map(Pose.travel, read(FILES[name], tmp_path), POSES)) < 1e-6


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("1.5", "1.S"), "line 3: '1.S' in column 2 is not a number"),
        (CLEAN.replace(",0.5", ""), "line 3: 3 values"),
        (CLEAN.replace("1.5", "nan"), "line 3: 'nan'"),
        (CLEAN.replace("é 1", "e 1"), "no pose for é 1.png"),
        (CLEAN + "é 0.png,9,9,0\n", "line 5: a second pose"),
        (CLEAN.replace(",1\n", ",90\n"), "line 4: a yaw is in radians"),
        ("1,2,3\n4,5,6\n7,8,9\n", "line 1: cannot tell what these 3 columns hold"),
        ("x,y,yaw\n1,2,\n3,4,\n", "line 2: no value in the column 'yaw'"),
        ("x,y\n1,2\n3,4\n", "2 poses for 3 frames"),
        ("5 0 0 0 0 0 0 1\n6 0 0 0 0 0 0 1\n", "do not overlap"),
        ("5 0 0 0 0 0 0 3\n", "line 1: the quaternion"),
        ("\n", "is empty"),
        (b"PK\x03\x04\x00\x00\x08\x00", "poses.csv"),
    ],
)
def test_a_fault_is_named_with_its_line(content, cause, tmp_path):
    with pytest.raises(VprError, match=cause):
        read(content, tmp_path)


def test_the_real_files_are_read(data):
    campus = open_source(
        data / "campus_poses", SourceOptions(poses=str(data / "campus_poses/data.csv"))
    )
    steps = np.diff([frame.pose.position for frame in campus.frames], axis=0)
    assert np.linalg.norm(steps, axis=1).sum() == pytest.approx(217, abs=4)
    tum = open_source(
        data / "tum_desk/rgb", SourceOptions(poses=str(data / "tum_desk/groundtruth.txt"))
    )
    assert all(frame.pose for frame in tum.frames)


@given(st.integers(0, 1000), st.integers(0, SECOND))
def test_interpolation_is_linear_and_spherical(seed, stamp):
    rng, trajectory = np.random.default_rng(seed), Trajectory()
    positions, rotations = rng.normal(size=(2, 3)), Rotation.from_quat(rng.normal(size=(2, 4)))
    for index in (1, 0):
        trajectory.add(index * SECOND, pose_of(positions[index], rotations[index]).values())
    share = stamp / SECOND
    expected = pose_of(np.array([1 - share, share]) @ positions, Slerp([0, 1], rotations)(share))
    assert trajectory.at(stamp).travel(expected) < 1e-6 and trajectory.at(2 * SECOND) is None
